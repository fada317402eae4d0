#version 450
// Frustum culling with levels of detail, in the manner of Vulkan samples.
#extension GL_ARB_separate_shader_objects : enable
#extension GL_ARB_shading_language_420pack : enable
layout (constant_id = 0) const int MAX_LOD_LEVEL = 5;
struct Instance { vec3 pos; float scale; };
struct Command { uint indexCount; uint instanceCount; int vertexOffset; };
layout (binding = 0, std140) buffer Instances { Instance instances[ ]; };
layout (binding = 1, std430) writeonly buffer Draws { Command draws[ ]; };
layout (binding = 2) uniform UBO { mat4 view; vec4 planes[2]; } ubo;
layout (binding = 5) buffer Statistics { uint drawCount; uint lodCount[MAX_LOD_LEVEL + 1]; } statistics;
layout (local_size_x = 16) in;

bool visible(vec4 pos, float radius)
{
    for (int i = 0; i < 2; i++) if (dot(pos, ubo.planes[i]) + radius < 0.0) return false;
    return true;
}

void main()
{
    uint idx = gl_GlobalInvocationID.x + gl_GlobalInvocationID.y * gl_NumWorkGroups.x * gl_WorkGroupSize.x;
    vec4 pos = ubo.view * vec4(instances[idx].pos.xyz, 1.0);
    Command command = { 0, 0, -1 };
    if (visible(pos, instances[idx].scale)) {
        uint level = min(uint(abs(pos.z)), MAX_LOD_LEVEL);
        command = Command(96 >> level, 1, int(idx));
        atomicAdd(statistics.drawCount, 1);
        atomicAdd(statistics.lodCount[level], 1);
    }
    draws[idx] = command;
}
