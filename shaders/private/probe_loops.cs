// Shows the host whether the driver cuts long loops short. One invocation makes the number of
// iterations that x asks for, and leaves in y how many it made.

layout(local_size_x = 1) in;
layout(std430, binding = 0) buffer Words { uvec2 words[]; };

void main()
{
    uint wanted = words[gl_GlobalInvocationID.x].x, iterations = 0u, noise = wanted;
    // The noise keeps a compiler from replacing the loop by its result.
    for (; iterations < wanted; ++iterations) noise = (noise ^ noise >> 7) * 69069u + iterations;
    words[gl_GlobalInvocationID.x] = uvec2(noise, iterations);
}
