# JetPack 7 with ROS 2 Jazzy. NOT YET BUILT: this file has not been run. See docs/install.md.
FROM nvcr.io/nvidia/tensorrt:25.09-py3
ENV ROS_DISTRO=jazzy LANG=C.UTF-8 LFP_CACHE=/var/cache/lf_perception
WORKDIR /opt/robot_ws
COPY . src/lf_perception
RUN src/lf_perception/docker/install.sh 'cuda-bindings==13.*'
ENTRYPOINT ["/opt/robot_ws/src/lf_perception/docker/entrypoint.sh"]
CMD ["lfp", "doctor"]
