"""Checks that each class, method and argument of the fake TensorRT is in the real bindings.

Usage: python tests/inference/check_tensorrt.py 'tensorrt-cu13-bindings==10.16.*'
It needs gcc and no GPU: the bindings load against stubs of NVIDIA's libraries.
They load in the device's Python version, because TensorRT 10.16 has no wheel for Python 3.14.
"""

import inspect
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

DEVICE_PYTHON_VERSION = "3.12"
PYTHON_FINDER = Path(__file__).resolve().parents[2] / "installers" / "python.sh"


def list_fake_members():
    """Return the class name, member name and argument names of each public member of `fake_gpu`."""
    import fake_gpu

    members = []
    for class_name, fake in inspect.getmembers(fake_gpu, inspect.isclass):
        if fake.__module__ != "fake_gpu" or class_name.startswith("_"):
            continue
        for name, member in vars(fake).get("_member_map_", vars(fake)).items():
            if name.startswith("_") and (name != "__init__" or class_name.startswith("I")):
                continue
            arguments = inspect.getfullargspec(member).args[1:] if inspect.isfunction(member) else []
            members.append((class_name, name, arguments))
    return members


def compare_members(members):
    import tensorrt_bindings as real

    for class_name, name, arguments in members:
        signature = getattr(getattr(real, class_name), name).__doc__
        for argument in arguments:
            assert f"{argument}:" in signature, f"{class_name}.{name} takes no '{argument}': {signature}"
    print(f"TensorRT {real.__version__} has all {len(members)} names, with their arguments")


def build_library_stubs(directory):
    """Compile stubs of the libraries that the bindings in `directory` link to."""
    (extension,) = Path(directory, "tensorrt_bindings").glob("tensorrt*.so")
    symbols = map(str.split, subprocess.check_output(["nm", "-D", "-u", extension], text=True).splitlines())
    source = "".join(
        f"void *{name}(void) {{ return 0; }}\n"
        for kind, name in symbols
        if kind == "U" and "@" not in name and not name.lstrip("_").startswith("Py")
    )
    (metadata_directory,) = Path(directory).glob("*.dist-info")
    major_version = metadata_directory.name.split("-")[1].partition(".")[0]
    for library in ("nvinfer", "nvinfer_plugin", "nvonnxparser"):
        name = f"lib{library}.so.{major_version}"
        gcc = ["gcc", "-shared", "-fPIC", f"-Wl,-soname,{name}", "-xc", "-", "-o", f"{directory}/{name}"]
        subprocess.run(gcc, input=source, text=True, check=True)


def main(requirement):
    find_python = ["bash", "-c", 'source "$0" && find_python "$1"', PYTHON_FINDER, DEVICE_PYTHON_VERSION]
    device_python = subprocess.check_output(find_python, text=True).strip()
    with tempfile.TemporaryDirectory() as directory:
        options = ["--quiet", "--no-deps", "--python-version", DEVICE_PYTHON_VERSION, "--target", directory]
        subprocess.run([sys.executable, "-m", "pip", "install", *options, requirement], check=True)
        build_library_stubs(directory)
        subprocess.run(
            [device_python, __file__],
            input=json.dumps(list_fake_members()),
            text=True,
            env=os.environ | {"LD_LIBRARY_PATH": directory, "PYTHONPATH": directory},
            check=True,
        )


if __name__ == "__main__":
    main(sys.argv[1]) if sys.argv[1:] else compare_members(json.load(sys.stdin))
