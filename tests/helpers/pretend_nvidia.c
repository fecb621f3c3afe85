/* Stands in for the few functions of libcuda and libnvinfer that armbench calls. The answers come from the environment. */
#include <stdio.h>
#include <stdlib.h>

enum { SUCCESS = 0, INVALID_VALUE = 1, NOT_INITIALIZED = 3, COMPUTE_CAPABILITY_MAJOR = 75 };
static int started;

int cuInit(unsigned flags) {
    started = 1;
    return SUCCESS;
}

int cuDeviceGet(int *device, int ordinal) {
    *device = ordinal;
    return started ? SUCCESS : NOT_INITIALIZED;
}

int cuDeviceGetName(char *name, int length, int device) {
    snprintf(name, length, "%s", getenv("PRETEND_GPU_NAME"));
    return SUCCESS;
}

int cuDeviceGetAttribute(int *value, int attribute, int device) {
    *value = atoi(getenv("PRETEND_GPU_GENERATION"));
    return attribute == COMPUTE_CAPABILITY_MAJOR ? SUCCESS : INVALID_VALUE;
}

int getInferLibVersion(void) { return atoi(getenv("PRETEND_TENSORRT")); }
