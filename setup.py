from setuptools import find_packages, setup

# The shaders sit beside the package in the repository, and inside it once installed.
setup(
    packages=[*find_packages(include=["gles_backend*"]), "gles_backend.shaders"],
    py_modules=["pytest_gles_backend"],
    package_dir={"gles_backend.shaders": "shaders"},
)
