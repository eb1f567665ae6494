# JetPack 6.2 with ROS 2 Humble. NOT YET BUILT: this file has not been run. See docs/install.md.
FROM nvcr.io/nvidia/l4t-jetpack:r36.4.0
ENV ROS_DISTRO=humble LANG=C.UTF-8 LFP_CACHE=/var/cache/lf_perception
WORKDIR /opt/robot_ws
COPY . src/lf_perception
RUN src/lf_perception/docker/install.sh 'cuda-bindings==12.*'
ENTRYPOINT ["/opt/robot_ws/src/lf_perception/docker/entrypoint.sh"]
CMD ["lfp", "doctor"]
