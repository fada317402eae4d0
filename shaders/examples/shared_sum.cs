// Adds all of src to total. Each work group sums 128 elements as a tree in shared memory, and
// then makes a single atomic addition.
//
//     gles-backend run shared_sum.cs src=arange:1000

#define GROUP 128u  // the most invocations that every ES 3.1 device allows
layout(local_size_x = GROUP) in;

// Plain buffers need no header. Each member takes the argument of its own name.
layout(std430, binding = 0) readonly buffer Source { uint src[]; };
layout(std430, binding = 1) buffer Result { uint total; };

shared uint partial[GROUP];

void main()
{
    uint i = gl_GlobalInvocationID.x, lane = gl_LocalInvocationID.x;

    // The last group runs past the end. Those invocations must not return, because every
    // invocation of a group has to reach every barrier. barrier() orders shared memory only: data
    // that goes through a buffer also needs `coherent`, and memoryBarrierBuffer() before it.
    partial[lane] = i < uint(src.length()) ? src[i] : 0u;

    for (uint reach = GROUP / 2u; reach > 0u; reach /= 2u) {
        barrier();
        if (lane < reach) partial[lane] += partial[lane + reach];
    }
    if (lane == 0u) atomicAdd(total, partial[0]);
}
