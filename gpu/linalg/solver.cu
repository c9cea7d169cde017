// Solves batches of least-squares systems on a GPU, by the conjugate gradients (CGLS) of
// dsp/linalg/cgls_core.h.
//
// A solve is one kernel, with its stopping test, so the host waits only for the answer. Small
// systems get a block each, and run side by side. A large one gets the whole device, through a
// cooperative launch, which lets the blocks wait for each other.
#include <algorithm>

#include "gpu/base/runtime.cuh"
#include "gpu/linalg/thread_group.cuh"

#include "dsp/linalg/solver_core.h"

namespace
{

// Up to about this size, waiting for a grid takes longer than a block takes for all the work.
constexpr size_t MOST_BLOCK_ELEMENTS = 1 << 16;
constexpr size_t LEAST_THREAD_ELEMENTS =
    8;                                  // a grid takes no more blocks than leave a thread this many
constexpr int BLOCKS_PER_PROCESSOR = 2; // which leaves a thread 64 registers

struct batch {
    solver_shape shape;
    solver_goal goal;
    double *matrices, *right_sides, *solutions;
    solver_outcome *outcomes;
    bool is_one_group;
    size_t scratch_doubles, partial_doubles; // of each group
    double *scratch, *partial_sums, *block_sums;
};

__global__ void __launch_bounds__(GROUP_THREADS, BLOCKS_PER_PROCESSOR)
    solve_batch(const __grid_constant__ struct batch batch)
{
    const size_t groups = batch.is_one_group ? 1 : gridDim.x;
    const size_t own = batch.is_one_group ? 0 : blockIdx.x;
    double *partial_sums = batch.partial_sums + own * batch.partial_doubles;
    struct thread_group group = batch.is_one_group ? grid_wide_group(partial_sums, batch.block_sums)
                                                   : block_group(partial_sums);
    const solver_shape &shape = batch.shape;
    for (size_t system = own; system < shape.systems; system += groups) {
        const matrix a = {batch.matrices + system * shape.rows * shape.columns,
                          static_cast<int>(shape.rows), static_cast<int>(shape.columns)};
        const solver_outcome outcome = cgls_solve(
            &group, a, batch.right_sides + system * shape.rows, batch.goal,
            batch.solutions + system * shape.columns, batch.scratch + own * batch.scratch_doubles);
        if (group.member == 0)
            batch.outcomes[system] = outcome;
    }
}

struct cuda_solver : device_object<solver> {
    unsigned blocks = 0;
    struct batch batch = {};
};

// It fails unless all the blocks fit on the device at once.
cudaError_t launch_cooperatively(const cuda_solver &solver)
{
    cudaLaunchAttribute attribute = {};
    attribute.id = cudaLaunchAttributeCooperative;
    attribute.val.cooperative = 1;
    const cudaLaunchConfig_t config = {solver.blocks, GROUP_THREADS, 0, nullptr, &attribute, 1};
    return cudaLaunchKernelEx(&config, solve_batch, solver.batch);
}

template <typename T> bool copy(T *to, const T *from, size_t count, struct error *error)
{
    return cuda_check(cudaMemcpy(to, from, count * sizeof(T), cudaMemcpyDefault), "solving", error);
}

bool load(struct solver *base, const double *matrices, struct error *error)
{
    const cuda_solver &solver = *static_cast<cuda_solver *>(base);
    const solver_shape &shape = solver.batch.shape;
    return cuda_select(solver.device_index, error) &&
           copy(solver.batch.matrices, matrices, shape.systems * shape.rows * shape.columns, error);
}

bool solve(struct solver *base, const double *right_sides, struct solver_goal goal,
           double *solutions, struct solver_outcome *outcomes, struct error *error)
{
    cuda_solver &solver = *static_cast<cuda_solver *>(base);
    struct batch &batch = solver.batch;
    const solver_shape &shape = batch.shape;
    batch.goal = goal;
    return solver_check_goal(goal, error) && cuda_select(solver.device_index, error) &&
           copy(batch.right_sides, right_sides, shape.systems * shape.rows, error) &&
           copy(batch.solutions, solutions, shape.systems * shape.columns, error) &&
           cuda_check(launch_cooperatively(solver), "starting the solver", error) &&
           copy(solutions, batch.solutions, shape.systems * shape.columns, error) &&
           copy(outcomes, batch.outcomes, shape.systems, error);
}

bool prepare(cuda_solver &solver, solver_shape shape, struct error *error)
{
    // Blocks can wait for each other only if all are on the device at once.
    int processors = 0;
    int per_processor = 0;
    cudaError_t result =
        cudaDeviceGetAttribute(&processors, cudaDevAttrMultiProcessorCount, solver.device_index);
    if (result == cudaSuccess)
        result = cudaOccupancyMaxActiveBlocksPerMultiprocessor(&per_processor, solve_batch,
                                                               GROUP_THREADS, 0);
    if (!cuda_check(result, "sizing the solver", error))
        return false;
    const size_t resident = static_cast<size_t>(processors) * per_processor;

    struct batch &batch = solver.batch;
    const size_t elements = shape.rows * shape.columns;
    batch.shape = shape;
    batch.is_one_group = elements > MOST_BLOCK_ELEMENTS && 2 * shape.systems <= resident;
    solver.blocks =
        std::min(resident, batch.is_one_group ? elements / (GROUP_THREADS * LEAST_THREAD_ELEMENTS)
                                              : shape.systems);
    const size_t groups = batch.is_one_group ? 1 : solver.blocks;
    batch.scratch_doubles = cgls_scratch_doubles(shape.rows, shape.columns);
    batch.partial_doubles = std::max(solver.blocks / groups * GROUP_THREADS, shape.columns);

    device_resources &memory = solver.resources;
    batch.matrices = memory.allocate<double>(shape.systems * elements);
    batch.right_sides = memory.allocate<double>(shape.systems * shape.rows);
    batch.solutions = memory.allocate<double>(shape.systems * shape.columns);
    batch.outcomes = memory.allocate<solver_outcome>(shape.systems);
    batch.scratch = memory.allocate<double>(groups * batch.scratch_doubles);
    batch.partial_sums = memory.allocate<double>(groups * batch.partial_doubles);
    batch.block_sums = memory.allocate<double>(2 * size_t{solver.blocks});
    return memory.check(error);
}

} // namespace

struct solver *cuda_solver_create(struct solver_shape shape, int device_index, struct error *error)
{
    if (!solver_check_shape(shape, error))
        return nullptr;
    return create_on_device<cuda_solver>(device_index, error, [&](cuda_solver &solver) {
        static_cast<struct solver &>(solver) = {load, solve};
        return prepare(solver, shape, error);
    });
}
