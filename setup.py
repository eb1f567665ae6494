"""Builds with both pip and colcon."""

from pathlib import Path

from setuptools import find_packages, setup

NAME = "lf_perception"
SHIPPED = ("models", "config")
NUMBA_CUDA = "numba-cuda[cu13]>=0.30"


def list_files(directory: str) -> list[str]:
    """Return the paths of the files in a directory, for data_files."""
    return sorted(str(path) for path in Path(directory).iterdir() if path.is_file())


def read_requirements() -> list[str]:
    """Return the lines of requirements.txt, without comments."""
    return [line for line in Path("requirements.txt").read_text().splitlines() if line and not line.startswith("#")]


setup(
    name=NAME,
    version="0.1.0",
    description="Dense light fields and metric depth from sparse camera arrays and focal stacks",
    license="Apache-2.0",
    python_requires=">=3.10",
    packages=[*find_packages(include=[NAME, f"{NAME}.*"]), *(f"{NAME}.{directory}" for directory in SHIPPED)],
    package_dir={f"{NAME}.{directory}": directory for directory in SHIPPED},
    package_data={f"{NAME}.models": ["*/*"], f"{NAME}.config": ["*"], f"{NAME}.evaluation": ["*.css", "*.js"]},
    data_files=[
        ("share/ament_index/resource_index/packages", [f"resource/{NAME}"]),
        (f"share/{NAME}", ["package.xml"]),
        (f"share/{NAME}/hook", ["resource/executable_path.dsv"]),  # colcon.pkg registers it: it puts lfp on the PATH.
        (f"share/{NAME}/launch", list_files("launch")),
        (f"share/{NAME}/config", list_files("config")),
    ],
    install_requires=[
        *read_requirements(),
        # A Jetson keeps the OpenCV that JetPack built for it.
        "opencv-python-headless>=4.5.4; 'tegra' not in platform_release",
    ],
    extras_require={
        "cluster": ["distributed>=2024.1"],
        "cuda": ["onnx>=1.17", "torch>=2.9"],
        "gpu": ["cuda-bindings>=12.8", "onnx>=1.17"],
        "train": ["onnx>=1.17", "onnxscript>=0.5", "safetensors>=0.4", "torch>=2.9"],
        "train-cuda": [NUMBA_CUDA],  # Renders training scenes on an NVIDIA GPU.
        # For machines without ROS. Never install these beside a real one.
        "ros-wheels": ["ros-jazzy-diagnostic-msgs", "ros-jazzy-rclpy[fastrtps]", "ros-jazzy-sensor-msgs"],
        "test": [
            "cuda-bindings",
            "distributed",
            "hypothesis",
            f"{NUMBA_CUDA}; python_version < '3.15'",
            "playwright",
            "pytest",
            "scikit-image",
            "tensorrt-rtx-cu12; platform_machine == 'x86_64'",
        ],
    },
    entry_points={
        "console_scripts": [
            f"lfp = {NAME}.cli.main:main",
            f"camera_array_node = {NAME}.ros.camera_array_node:main",
            f"capture_node = {NAME}.ros.capture_node:main",
            f"focal_stack_node = {NAME}.ros.focal_stack_node:main",
            f"simulated_rig_node = {NAME}.ros.simulated_rig_node:main",
        ]
    },
)
