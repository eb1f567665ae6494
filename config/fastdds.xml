<?xml version="1.0" encoding="UTF-8"?>
<!--
  A Fast DDS profile that carries large images between processes on one machine.

  The default shared-memory segment is smaller than one VGA colour image, so frames get lost. It is
  the publisher that needs the larger one. Start camera drivers and bag players with:

    export FASTRTPS_DEFAULT_PROFILES_FILE=$(ros2 pkg prefix lf_perception)/share/lf_perception/config/fastdds.xml

  From Kilted on, the variable is FASTDDS_DEFAULT_PROFILES_FILE. On Humble with ROS_LOCALHOST_ONLY=1, use
  fastdds_localhost.xml. `lfp doctor` prints the right line.

  Each such process takes 256 MB of /dev/shm, which a container must be given (Docker's shm-size).
-->
<profiles xmlns="http://www.eprosima.com/XMLSchemas/fastRTPS_Profiles">
  <transport_descriptors>
    <transport_descriptor>
      <transport_id>large_shm</transport_id>
      <type>SHM</type>
      <segment_size>268435456</segment_size>
      <port_queue_capacity>4096</port_queue_capacity>
    </transport_descriptor>
    <transport_descriptor>
      <transport_id>udp</transport_id>
      <type>UDPv4</type>
    </transport_descriptor>
  </transport_descriptors>
  <participant profile_name="large_images" is_default_profile="true">
    <rtps>
      <userTransports>
        <transport_id>large_shm</transport_id>
        <transport_id>udp</transport_id>
      </userTransports>
      <useBuiltinTransports>false</useBuiltinTransports>
    </rtps>
  </participant>
</profiles>
