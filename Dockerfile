# Sparring for every node of a cluster, with or without a GPU: torch's wheel brings its own CUDA 13, and
# needs NVIDIA's driver 580 or later on the node.
#   docker build --tag sparring --build-arg EXTRAS=atari,onnx .
FROM rayproject/ray:2.61.0-py314-cpu

# The first two let a container use its node's NVIDIA driver. cluster.yaml explains the others.
ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility \
    LD_LIBRARY_PATH=/usr/local/nvidia/lib64 \
    RAY_JOB_STOP_WAIT_TIME_S=60 \
    RAY_health_check_failure_threshold=10

ARG EXTRAS=""
# pip builds in the source's folder, and this image's user is not root.
COPY --chown=ray:users pyproject.toml constraints.txt README.md /tmp/source/
COPY --chown=ray:users sparring /tmp/source/sparring
RUN pip install --no-cache-dir --constraint /tmp/source/constraints.txt "/tmp/source${EXTRAS:+[$EXTRAS]}" boto3
