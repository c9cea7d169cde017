// Preloaded into a program, this makes its CUDA context fail once there is a file at the path in
// PCMFM_GPU_FAULT, by running a kernel that traps. Other processes on the GPU notice nothing.
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    LOOK_PERIOD_US = 10000
};

static const char TRAPPING_PTX[] = ".version 6.3\n.target sm_75\n.address_size 64\n"
                                   ".visible .entry fault() { trap; }\n";

// The driver's functions, without its header. Handles are pointers.
struct driver {
    int (*retain_context)(void **context, int device);
    int (*set_context)(void *context);
    int (*load_module)(void **module, const void *image);
    int (*get_function)(void **function, void *module, const char *name);
    int (*launch)(void *function, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,
                  unsigned shared_bytes, void *stream, void **parameters, void **extra);
};

static void *fail_when_told(void *path)
{
    while (access(path, F_OK) != 0)
        usleep(LOOK_PERIOD_US);
    void *library = dlopen("libcuda.so.1", RTLD_NOW);
    if (!library)
        return NULL;
    void *const symbols[] = {dlsym(library, "cuDevicePrimaryCtxRetain"),
                             dlsym(library, "cuCtxSetCurrent"), dlsym(library, "cuModuleLoadData"),
                             dlsym(library, "cuModuleGetFunction"),
                             dlsym(library, "cuLaunchKernel")};
    struct driver driver;
    memcpy(&driver, symbols, sizeof driver);
    void *context, *module, *function;
    if (driver.retain_context(&context, 0) || driver.set_context(context) ||
        driver.load_module(&module, TRAPPING_PTX) ||
        driver.get_function(&function, module, "fault") ||
        driver.launch(function, 1, 1, 1, 1, 1, 1, 0, NULL, NULL, NULL))
        abort();
    return NULL;
}

// The thread blocks every signal, so that it takes none that the program waits for.
__attribute__((constructor)) static void start(void)
{
    char *path = getenv("PCMFM_GPU_FAULT");
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pthread_t thread;
    if (path && pthread_create(&thread, NULL, fail_when_told, path) == 0)
        pthread_detach(thread);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}
