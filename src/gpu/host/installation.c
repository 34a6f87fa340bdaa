#include "gpu/host/installation.h"

#include <dlfcn.h>
#include <glib.h>
#include <glob.h>
#include <linux/capability.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/install.h"
#include "gpu/settings.h"

enum { OLDEST_CUDA = 12, VERSIONS_PER_MAJOR = 1000 };

/* Where toolkits, conda and pip keep libraries and programs, below their prefix. */
#define LIBRARY_FOLDERS                                                                               \
    "{extras/CUPTI/lib64,lib64,lib,targets/x86_64-linux/lib,lib/x86_64-linux-gnu,lib/python3*/{site," \
    "dist}-packages/nvidia/{cu1?,cuda_cupti}/lib}"
#define SANITIZER_FOLDERS                                                                                      \
    "{compute-sanitizer,lib/nvidia-cuda-toolkit/compute-sanitizer,lib/python3*/{site,dist}-packages/nvidia/*/" \
    "{lib,compute-sanitizer}}"
#define PROGRAM_FOLDERS "{bin,lib/python3*/{site,dist}-packages/{nvidia/cu1?,triton/backends/nvidia}/bin}"

int gpu_driver_major(void)
{
    void *driver = dlopen("libcuda.so.1", RTLD_LAZY);
    int (*get_version)(int *) = driver ? (int (*)(int *))dlsym(driver, "cuDriverGetVersion") : NULL;
    int version = 0;
    return get_version && get_version(&version) == 0 ? version / VERSIONS_PER_MAJOR : 0;
}

bool gpu_check(struct error *err)
{
    int major = gpu_driver_major();
    if (!major)
        return error_set(err, "no NVIDIA driver (libcuda.so.1 cannot be loaded); in a container, pass the GPU in");
    if (access("/dev/nvidiactl", F_OK) != 0 && access("/dev/dxg", F_OK) != 0)
        return error_set(err, "no NVIDIA GPU (there is no /dev/nvidiactl); see whether nvidia-smi finds one");
    if (major < OLDEST_CUDA)
        return error_set(err, "the driver supports CUDA %d; update it to one for CUDA %d or later", major, OLDEST_CUDA);
    g_autofree char *guest = install_path(GPU_GUEST_LIBRARY);
    if (access(guest, R_OK) != 0)
        return error_set(err, "this memlens was built without CUDA (there is no %s); build it again with `make`",
                         guest);
    return true;
}

/* NVML comes with the driver, and answers without starting CUDA. Its functions return 0 on success. */
size_t gpu_architectures(unsigned *architectures, size_t limit)
{
    void *nvml = dlopen("libnvidia-ml.so.1", RTLD_LAZY);
    if (!nvml)
        return 0;
    int (*start)(void) = dlsym(nvml, "nvmlInit_v2"), (*stop)(void) = dlsym(nvml, "nvmlShutdown");
    int (*get_device)(unsigned, void **) = dlsym(nvml, "nvmlDeviceGetHandleByIndex_v2");
    int (*get_capability)(void *, int *, int *) = dlsym(nvml, "nvmlDeviceGetCudaComputeCapability");
    if (!start || !stop || !get_device || !get_capability || start() != 0)
        return 0;
    size_t count = 0;
    for (unsigned i = 0; i < limit; i++) {
        void *device;
        int major, minor;
        if (get_device(i, &device) == 0 && get_capability(device, &major, &minor) == 0)
            architectures[count++] = (unsigned)(major * 10 + minor);
    }
    stop();
    return count;
}

static void add_prefix_of(GPtrArray *prefixes, const char *program)
{
    g_autofree char *path = program ? g_find_program_in_path(program) : NULL;
    g_autofree char *folder = path ? g_path_get_dirname(path) : NULL;
    if (folder)
        g_ptr_array_add(prefixes, g_path_get_dirname(folder));
}

static GPtrArray *list_prefixes(const char *program)
{
    static const char *const variables[] = {"VIRTUAL_ENV", "CONDA_PREFIX", "CUDA_HOME", "CUDA_PATH"};
    static const char *const places[] = {"/usr/local/cuda", "/opt/cuda", "/usr/local", "/usr"};
    GPtrArray *prefixes = g_ptr_array_new_with_free_func(g_free);
    add_prefix_of(prefixes, program);
    for (size_t i = 0; i < G_N_ELEMENTS(variables); i++)
        if (g_getenv(variables[i]))
            g_ptr_array_add(prefixes, g_strdup(g_getenv(variables[i])));
    add_prefix_of(prefixes, "nvcc");
    for (size_t i = 0; i < G_N_ELEMENTS(places); i++)
        g_ptr_array_add(prefixes, g_strdup(places[i]));
    add_prefix_of(prefixes, "python3");
    g_ptr_array_add(prefixes, g_build_filename(g_get_home_dir(), ".local", NULL));
    /* In a checkout, what `make setup` installed. */
    g_ptr_array_add(prefixes, install_path("../.deps/cuda"));
    g_ptr_array_add(prefixes, install_path("../.deps/sanitizer"));
    return prefixes;
}

/* The first file `name` in any of `folders`, a glob pattern, below `prefix`. */
static char *find_below(const char *prefix, const char *folders, const char *name)
{
    g_autoptr(GString) pattern = g_string_new(NULL);
    for (const char *at = prefix; *at; at++)
        g_string_append_printf(pattern, strchr("\\*?[]{},", *at) ? "\\%c" : "%c", *at);
    g_string_append_printf(pattern, "/%s/%s", folders, name);
    glob_t found = {0};
    char *path = glob(pattern->str, GLOB_BRACE, NULL, &found) == 0 ? g_strdup(found.gl_pathv[0]) : NULL;
    globfree(&found);
    return path;
}

char *gpu_find_cupti(const char *program, int newest_major)
{
    if (g_getenv(GPU_CUPTI_VARIABLE))
        return g_strdup(g_getenv(GPU_CUPTI_VARIABLE));
    g_autoptr(GPtrArray) prefixes = list_prefixes(program);
    g_auto(GStrv) searched = g_strsplit(g_getenv("LD_LIBRARY_PATH") ? g_getenv("LD_LIBRARY_PATH") : "", ":", -1);
    char *path = NULL;
    for (int major = newest_major; !path && major >= OLDEST_CUDA; major--) {
        g_autofree char *name = g_strdup_printf("libcupti.so.%d", major);
        for (char **folder = searched; !path && *folder; folder++)
            path = g_path_is_absolute(*folder) ? find_below(*folder, ".", name) : NULL;
        for (guint i = 0; !path && i < prefixes->len; i++)
            path = find_below(prefixes->pdata[i], LIBRARY_FOLDERS, name);
    }
    return path;
}

char *gpu_find_sanitizer(const char *program)
{
    char *path = g_strdup(g_getenv("MEMLENS_SANITIZER"));
    g_autoptr(GPtrArray) prefixes = list_prefixes(program);
    add_prefix_of(prefixes, "compute-sanitizer");
    for (guint i = 0; !path && i < prefixes->len; i++)
        path = find_below(prefixes->pdata[i], SANITIZER_FOLDERS, "libsanitizer-public.so");
    return path;
}

char *gpu_find_nvdisasm(void)
{
    const char *chosen = g_getenv("NVDISASM");
    char *path = g_find_program_in_path(chosen ? chosen : "nvdisasm");
    g_autoptr(GPtrArray) prefixes = list_prefixes(NULL);
    for (guint i = 0; !chosen && !path && i < prefixes->len; i++)
        path = find_below(prefixes->pdata[i], PROGRAM_FOLDERS, "nvdisasm");
    return path;
}

static bool counters_denied(void)
{
    g_autofree char *parameters = NULL;
    if (!g_file_get_contents("/proc/driver/nvidia/params", &parameters, NULL, NULL) ||
        !strstr(parameters, "RmProfilingAdminOnly: 1"))
        return false;
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct held[_LINUX_CAPABILITY_U32S_3] = {0};
    syscall(SYS_capget, &header, held);
    return !(held[CAP_TO_INDEX(CAP_SYS_ADMIN)].effective & CAP_TO_MASK(CAP_SYS_ADMIN)) &&
           !(held[CAP_TO_INDEX(CAP_PERFMON)].effective & CAP_TO_MASK(CAP_PERFMON));
}

void gpu_print_diagnosis(FILE *out)
{
    int major = gpu_driver_major();
    if (!major)
        return;
    g_autofree char *cupti = gpu_find_cupti(NULL, major);
    g_autofree char *nvdisasm = gpu_find_nvdisasm();
    fprintf(out, "\nThe driver supports CUDA %d.\nCUPTI: %s\nnvdisasm: %s\nGPU counters: %s\n", major,
            cupti ? cupti
                  : "not found, so only programs that bring their own (PyTorch) can be profiled; install the CUDA "
                    "toolkit, conda's cuda-cupti or pip's nvidia-cuda-cupti, or name it with --cupti",
            nvdisasm ? nvdisasm : "not found, so runs will have no SASS text; install conda's cuda-nvdisasm",
            counters_denied() ? "denied to this user, which leaves gpu-stalls, gpu-counters and gpu-timeline without "
                                "samples; " GPU_COUNTERS_FIX
                              : "allowed");
    g_autofree char *sanitizer = gpu_find_sanitizer(NULL);
    fprintf(out, "Compute Sanitizer API: %s\n",
            sanitizer ? sanitizer : "not found, so gpu-memory has only its inline engine; " GPU_SANITIZER_FIX);
}
