// The solver on a GPU. A solve is one kernel, so the host hears nothing until the answer. Small
// systems get a block each, and run side by side; a large one gets the whole device.
#include <algorithm>
#include <memory>

#include "gpu/base/device_memory.cuh"
#include "gpu/base/launch.cuh"
#include "gpu/linalg/thread_group.cuh"
#include "gpu/pcmfm/cuda_detector.h"

extern "C" {
#include "dsp/linalg/cgls_core.h"
#include "dsp/linalg/solver.h"
}

namespace
{

// Up to about this size, waiting for a grid takes longer than a block takes for all the work.
constexpr size_t MOST_BLOCK_ELEMENTS = 1 << 16;
constexpr size_t LEAST_THREAD_ELEMENTS = 8; // for which a grid takes on another block
constexpr int BLOCKS_PER_PROCESSOR = 2;

struct batch {
    solver_shape shape;
    solver_goal goal;
    double *matrices, *right_sides, *solutions;
    solver_outcome *outcomes;
    bool is_one_gang;
    size_t scratch_doubles, partial_doubles; // of each gang
    double *scratch, *partial_sums, *block_sums;
};

__global__ void __launch_bounds__(GROUP_THREADS, BLOCKS_PER_PROCESSOR)
    solve_batch(const __grid_constant__ struct batch batch)
{
    const size_t gangs = batch.is_one_gang ? 1 : gridDim.x;
    const size_t own = batch.is_one_gang ? 0 : blockIdx.x;
    double *partial_sums = batch.partial_sums + own * batch.partial_doubles;
    struct thread_group group = batch.is_one_gang ? grid_wide_group(partial_sums, batch.block_sums)
                                                  : block_group(partial_sums);
    const solver_shape &shape = batch.shape;
    for (size_t system = own; system < shape.systems; system += gangs) {
        const matrix a = {batch.matrices + system * shape.rows * shape.columns,
                          static_cast<int>(shape.rows), static_cast<int>(shape.columns)};
        const solver_outcome outcome = cgls_solve(
            &group, a, batch.right_sides + system * shape.rows, batch.goal,
            batch.solutions + system * shape.columns, batch.scratch + own * batch.scratch_doubles);
        if (group.member == 0)
            batch.outcomes[system] = outcome;
    }
}

struct cuda_solver : solver {
    int device_index = 0;
    unsigned blocks = 0;
    struct batch batch = {};
    device_memory memory;

    bool select(struct error *error) const
    {
        return cuda_check(cudaSetDevice(device_index), "selecting the GPU", error);
    }
};

template <typename T> bool copy(T *to, const T *from, size_t count, struct error *error)
{
    return cuda_check(cudaMemcpy(to, from, count * sizeof(T), cudaMemcpyDefault), "solving", error);
}

bool load(struct solver *base, const double *matrices, struct error *error)
{
    const cuda_solver &solver = *static_cast<cuda_solver *>(base);
    const solver_shape &shape = solver.batch.shape;
    return solver.select(error) &&
           copy(solver.batch.matrices, matrices, shape.systems * shape.rows * shape.columns, error);
}

bool solve(struct solver *base, const double *right_sides, struct solver_goal goal,
           double *solutions, struct solver_outcome *outcomes, struct error *error)
{
    cuda_solver &solver = *static_cast<cuda_solver *>(base);
    struct batch &batch = solver.batch;
    const solver_shape &shape = batch.shape;
    batch.goal = goal;
    return solver_check_goal(goal, error) && solver.select(error) &&
           copy(batch.right_sides, right_sides, shape.systems * shape.rows, error) &&
           copy(batch.solutions, solutions, shape.systems * shape.columns, error) &&
           cuda_check(launch_cooperative_kernel(solve_batch, solver.blocks, GROUP_THREADS, batch),
                      "starting the solver", error) &&
           copy(solutions, batch.solutions, shape.systems * shape.columns, error) &&
           copy(outcomes, batch.outcomes, shape.systems, error);
}

void destroy(struct solver *base)
{
    const std::unique_ptr<cuda_solver> solver(static_cast<cuda_solver *>(base));
    cudaSetDevice(solver->device_index);
}

// Blocks can wait for each other only if all are on the device at once.
bool count_resident_blocks(int device_index, size_t *blocks, struct error *error)
{
    int processors = 0;
    int per_processor = 0;
    const char *doing = "sizing the solver";
    const bool worked =
        cuda_check(
            cudaDeviceGetAttribute(&processors, cudaDevAttrMultiProcessorCount, device_index),
            doing, error) &&
        cuda_check(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&per_processor, solve_batch,
                                                                 GROUP_THREADS, 0),
                   doing, error);
    *blocks = static_cast<size_t>(processors) * per_processor;
    return worked;
}

bool prepare(cuda_solver &solver, solver_shape shape, struct error *error)
{
    size_t resident = 0;
    if (!solver.select(error) || !count_resident_blocks(solver.device_index, &resident, error))
        return false;
    struct batch &batch = solver.batch;
    const size_t elements = shape.rows * shape.columns;
    batch.shape = shape;
    batch.is_one_gang = elements > MOST_BLOCK_ELEMENTS && 2 * shape.systems <= resident;
    solver.blocks =
        std::min(resident, batch.is_one_gang ? elements / (GROUP_THREADS * LEAST_THREAD_ELEMENTS)
                                             : shape.systems);
    const size_t gangs = batch.is_one_gang ? 1 : solver.blocks;
    batch.scratch_doubles = cgls_scratch_doubles(shape.rows, shape.columns);
    batch.partial_doubles = std::max(solver.blocks / gangs * GROUP_THREADS, shape.columns);

    device_memory &memory = solver.memory;
    batch.matrices = memory.allocate<double>(shape.systems * elements);
    batch.right_sides = memory.allocate<double>(shape.systems * shape.rows);
    batch.solutions = memory.allocate<double>(shape.systems * shape.columns);
    batch.outcomes = memory.allocate<solver_outcome>(shape.systems);
    batch.scratch = memory.allocate<double>(gangs * batch.scratch_doubles);
    batch.partial_sums = memory.allocate<double>(gangs * batch.partial_doubles);
    batch.block_sums = memory.allocate<double>(2 * size_t{solver.blocks});
    return memory.check(error);
}

} // namespace

struct solver *cuda_solver_create(struct solver_shape shape, int device_index, struct error *error)
try {
    struct cuda_device device;
    if (!solver_check_shape(shape, error) || !cuda_find_device(device_index, &device, error))
        return nullptr;
    std::unique_ptr<cuda_solver, decltype(&destroy)> solver(
        new cuda_solver{{load, solve, destroy}, device_index}, destroy);
    return prepare(*solver, shape, error) ? solver.release() : nullptr;
} catch (const std::bad_alloc &) {
    error_set(error, "out of memory");
    return nullptr;
}
