// Smooths a volume with the weights (1, 2, 1) / 4 on each axis. One invocation covers one voxel.
//
//     gles-backend run volume.cs src=random:16x32x32 -o slices.gif

// Both take (D, H, W). The sampler's wrap mode decides what lies beyond the faces.
uniform sampler3D src;
layout(r32f) writeonly uniform image3D dst;

void main()
{
    ivec3 at = ivec3(gl_GlobalInvocationID);
    vec3 voxel = 1.0 / vec3(textureSize(src, 0));

    // A linear filter at a voxel's corner gives the mean of the eight voxels that meet there.
    // So eight lookups do the work of 27.
    float sum = 0.0;
    for (int corner = 0; corner < 8; ++corner) {
        ivec3 offset = ivec3(corner, corner >> 1, corner >> 2) & 1;
        sum += texture(src, vec3(at + offset) * voxel).x;
    }
    imageStore(dst, at, vec4(sum / 8.0));
}
