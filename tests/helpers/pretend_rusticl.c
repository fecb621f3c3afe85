/* A loader with one platform that, like Mesa's rusticl, offers its device only when RUSTICL_ENABLE is set. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

enum { DEVICE_NOT_FOUND = -1, DEVICE_NAME = 0x102B, TYPE_CPU = 2 };
static char handle;

int clGetPlatformIDs(unsigned most, void **platforms, unsigned *count) {
    *platforms = &handle;
    *count = 1;
    return 0;
}

int clGetDeviceIDs(void *platform, uint64_t type, unsigned most, void **devices, unsigned *count) {
    const char *enabled = getenv("RUSTICL_ENABLE");
    return enabled && *enabled ? clGetPlatformIDs(most, devices, count) : DEVICE_NOT_FOUND;
}

int clGetDeviceInfo(void *device, unsigned key, size_t size, void *value, size_t *written) {
    if (key == DEVICE_NAME)
        snprintf(value, size, "%s", getenv("RUSTICL_ENABLE"));
    else
        *(uint64_t *)value = TYPE_CPU;
    return 0;
}
