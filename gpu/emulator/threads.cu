// Runs a block's threads as coroutines. They take their turns in order, and all make the same
// calls, so a thread's turn comes again only when those that it waits for have caught up.
#undef _FORTIFY_SOURCE // which would take a jump between stacks for an attack
#include <csetjmp>
#include <memory>
#include <ucontext.h>
#include <vector>

#include "gpu/emulator/cuda_runtime.h"

namespace
{

constexpr unsigned WARP = 32;
constexpr size_t STACK_BYTES = 64 << 10;

struct coroutine {
    jmp_buf place;
    std::unique_ptr<char[]> stack;
    bool is_running;
    unsigned exchanges; // made so far
};

struct scheduler {
    std::vector<std::unique_ptr<coroutine>> threads;
    jmp_buf host;
    const std::function<void()> *kernel;
    unsigned running;
    // Two sets, used by turns: the first lane may write again before the last has read.
    uint64_t values[2][WARP];
};

thread_local scheduler block;

// Passes the turn to the next running thread among the `count` from `first`.
void pass_turn(unsigned first, unsigned count)
{
    if (_setjmp(block.threads[threadIdx.x]->place)) // NOLINT(cert-err52-cpp)
        return;
    if (block.running == 0)
        _longjmp(block.host, 1); // NOLINT(cert-err52-cpp)
    do
        threadIdx.x = threadIdx.x + 1 == first + count ? first : threadIdx.x + 1;
    while (!block.threads[threadIdx.x]->is_running);
    _longjmp(block.threads[threadIdx.x]->place, 1); // NOLINT(cert-err52-cpp)
}

// A coroutine returns to the host once it has a stack. From then on it runs the kernel once a
// block.
[[noreturn]] void thread_main()
{
    if (!_setjmp(block.threads.back()->place)) // NOLINT(cert-err52-cpp)
        _longjmp(block.host, 1);               // NOLINT(cert-err52-cpp)
    for (;;) {
        (*block.kernel)();
        block.threads[threadIdx.x]->is_running = false;
        block.running--;
        emulator::wait_for_block();
    }
}

// A context gets each coroutine onto its stack, but switching contexts takes a system call.
void add_thread()
{
    block.threads.push_back(std::make_unique<coroutine>());
    block.threads.back()->stack.reset(new char[STACK_BYTES]);
    ucontext_t context;
    getcontext(&context);
    context.uc_stack = {block.threads.back()->stack.get(), 0, STACK_BYTES};
    makecontext(&context, thread_main, 0);
    if (!_setjmp(block.host)) // NOLINT(cert-err52-cpp)
        setcontext(&context);
}

void run_block()
{
    for (unsigned thread = 0; thread < blockDim.x; thread++) {
        block.threads[thread]->is_running = true;
        block.threads[thread]->exchanges = 0;
    }
    block.running = blockDim.x;
    threadIdx = dim3(0, 0, 0);
    if (!_setjmp(block.host))                      // NOLINT(cert-err52-cpp)
        _longjmp(block.threads.front()->place, 1); // NOLINT(cert-err52-cpp)
}

} // namespace

void emulator::run_grid(dim3 blocks, dim3 threads, const std::function<void()> &kernel)
{
    while (block.threads.size() < threads.x)
        add_thread();
    block.kernel = &kernel;
    gridDim = blocks;
    blockDim = threads;
    for (blockIdx.z = 0; blockIdx.z < blocks.z; blockIdx.z++)
        for (blockIdx.y = 0; blockIdx.y < blocks.y; blockIdx.y++)
            for (blockIdx.x = 0; blockIdx.x < blocks.x; blockIdx.x++)
                run_block();
}

void emulator::wait_for_block()
{
    pass_turn(0, blockDim.x);
}

const uint64_t *emulator::exchange_in_warp(uint64_t value)
{
    uint64_t *values = block.values[block.threads[threadIdx.x]->exchanges++ % 2];
    values[threadIdx.x % WARP] = value;
    pass_turn(threadIdx.x / WARP * WARP, WARP);
    return values;
}
