PYTHON ?= python3
VENV ?= .venv

ifeq ($(ROS_DISTRO)$(wildcard /etc/nv_tegra_release),)
TEST_EXTRAS = test,train,ros-wheels
else
# Beside a real ROS or on a Jetson: use the system's rclpy, OpenCV and TensorRT, and keep NumPy's major version.
TEST_EXTRAS = test
VENV_FLAGS = --system-site-packages
NUMPY_PIN = $(shell $(PYTHON) -c 'import numpy; print(repr(f"numpy=={numpy.__version__[0]}.*"))' 2>/dev/null)
SYSTEM_REQUIREMENTS = -r requirements-ros.txt $(NUMPY_PIN)
endif
PIP = $(VENV)/bin/python -m pip install --quiet --disable-pip-version-check $(SYSTEM_REQUIREMENTS)

export ROS_AUTOMATIC_DISCOVERY_RANGE = LOCALHOST

.PHONY: demo test lint

demo: $(VENV)/.demo
	$(VENV)/bin/lfp demo

test: $(VENV)/.test
	$(VENV)/bin/python -m pytest

lint: $(VENV)/.test
	$(PIP) import-linter mypy ruff types-PyYAML types-tqdm
	$(VENV)/bin/ruff check .
	$(VENV)/bin/ruff format --check .
	$(VENV)/bin/mypy
	$(VENV)/bin/lint-imports

$(VENV)/bin/python:
	$(PYTHON) -m venv $(VENV_FLAGS) $(VENV)

$(VENV)/.demo: setup.py requirements.txt | $(VENV)/bin/python
	$(PIP) -e .
	touch $@

$(VENV)/.test: setup.py requirements.txt | $(VENV)/bin/python
	$(PIP) -e '.[$(TEST_EXTRAS)]'
	touch $@
