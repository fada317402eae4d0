// The opening of the shaders that fill and empty textures.
//
// Defines:
//   FORMAT, IMAGE          the image's format and type
//   COORDINATE             int, ivec2 or ivec3. Layers and faces count in its last lane
//   MORE_FORMATS, CUBE_ARRAYS, BUFFERS    GLSL ES has the format or type only by an extension

#ifdef MORE_FORMATS
#extension GL_NV_image_formats : require
#endif
#ifdef CUBE_ARRAYS
#extension GL_EXT_texture_cube_map_array : require
#endif
#ifdef BUFFERS
#extension GL_EXT_texture_buffer : require
#endif
layout(local_size_x = LOCAL_SIZE_X, local_size_y = LOCAL_SIZE_Y) in;
#include "helpers_nd_cs.h"
#include "helpers_typed_cs.h"
