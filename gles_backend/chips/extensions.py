"""The ES extensions of Mesa 25.0's drivers, without their GL_ prefix. A test holds them true."""

_COMMON = """
    ANGLE_pack_reverse_row_order ANGLE_texture_compression_dxt3 ANGLE_texture_compression_dxt5
    APPLE_sync APPLE_texture_max_level EXT_EGL_image_storage EXT_EGL_image_storage_compression
    EXT_blend_minmax EXT_buffer_storage EXT_clear_texture EXT_color_buffer_float
    EXT_color_buffer_half_float EXT_compressed_ETC1_RGB8_sub_texture EXT_conservative_depth
    EXT_copy_image EXT_debug_label EXT_discard_framebuffer EXT_draw_buffers EXT_draw_buffers_indexed
    EXT_draw_elements_base_vertex EXT_draw_instanced EXT_frag_depth EXT_instanced_arrays
    EXT_map_buffer_range EXT_multi_draw_arrays EXT_multi_draw_indirect EXT_occlusion_query_boolean
    EXT_polygon_offset_clamp EXT_primitive_bounding_box EXT_read_format_bgra EXT_sRGB_write_control
    EXT_separate_shader_objects EXT_shader_implicit_conversions EXT_shader_integer_mix
    EXT_shader_io_blocks EXT_shadow_samplers EXT_texture_border_clamp EXT_texture_compression_dxt1
    EXT_texture_compression_rgtc EXT_texture_compression_s3tc EXT_texture_compression_s3tc_srgb
    EXT_texture_filter_anisotropic EXT_texture_format_BGRA8888 EXT_texture_mirror_clamp_to_edge
    EXT_texture_rg EXT_texture_sRGB_decode EXT_texture_storage EXT_texture_storage_compression
    EXT_texture_type_2_10_10_10_REV EXT_texture_view EXT_unpack_subimage KHR_context_flush_control
    KHR_debug KHR_no_error KHR_parallel_shader_compile KHR_texture_compression_astc_ldr
    KHR_texture_compression_astc_sliced_3d MESA_bgra MESA_framebuffer_flip_y MESA_sampler_objects
    MESA_shader_integer_functions NV_conditional_render NV_draw_buffers NV_fbo_color_attachments
    NV_generate_mipmap_sRGB NV_image_formats NV_pack_subimage NV_pixel_buffer_object NV_read_buffer
    NV_read_depth NV_read_depth_stencil NV_read_stencil NV_shader_noperspective_interpolation
    OES_EGL_image OES_EGL_image_external OES_EGL_image_external_essl3 OES_EGL_sync
    OES_compressed_ETC1_RGB8_texture OES_copy_image OES_depth24 OES_depth_texture
    OES_depth_texture_cube_map OES_draw_buffers_indexed OES_draw_elements_base_vertex
    OES_element_index_uint OES_fbo_render_mipmap OES_get_program_binary OES_mapbuffer
    OES_packed_depth_stencil OES_primitive_bounding_box OES_required_internalformat OES_rgb8_rgba8
    OES_shader_image_atomic OES_shader_io_blocks OES_standard_derivatives OES_stencil8
    OES_surfaceless_context OES_texture_3D OES_texture_border_clamp OES_texture_float
    OES_texture_half_float OES_texture_half_float_linear OES_texture_npot OES_texture_stencil8
    OES_texture_storage_multisample_2d_array OES_texture_view OES_vertex_array_object
    OES_vertex_half_float
"""
_V3D = """
    AMD_performance_monitor EXT_base_instance EXT_geometry_point_size EXT_geometry_shader
    EXT_texture_cube_map_array EXT_texture_query_lod NV_texture_barrier OES_geometry_point_size
    OES_geometry_shader OES_texture_cube_map_array
"""
_PANFROST = """
    EXT_blend_func_extended EXT_clip_control EXT_depth_clamp EXT_float_blend EXT_gpu_shader5
    EXT_multisampled_render_to_texture EXT_multisampled_render_to_texture2 EXT_render_snorm
    EXT_shader_framebuffer_fetch EXT_shader_framebuffer_fetch_non_coherent EXT_texture_buffer
    EXT_texture_compression_bptc EXT_texture_norm16
    EXT_texture_sRGB_R8 EXT_texture_sRGB_RG8 INTEL_blackhole_render KHR_blend_equation_advanced
    KHR_blend_equation_advanced_coherent OES_gpu_shader5 OES_sample_shading OES_sample_variables
    OES_shader_multisample_interpolation OES_texture_buffer OES_texture_float_linear
"""
_FREEDRENO = """
    ANDROID_extension_pack_es31a EXT_base_instance EXT_blend_func_extended EXT_clip_control
    EXT_clip_cull_distance EXT_demote_to_helper_invocation EXT_depth_clamp EXT_disjoint_timer_query
    EXT_float_blend EXT_geometry_point_size EXT_geometry_shader EXT_gpu_shader5 EXT_memory_object
    EXT_memory_object_fd EXT_multisampled_render_to_texture EXT_multisampled_render_to_texture2
    EXT_render_snorm EXT_robustness EXT_semaphore EXT_semaphore_fd EXT_shader_framebuffer_fetch
    EXT_shader_framebuffer_fetch_non_coherent EXT_shader_group_vote EXT_tessellation_point_size
    EXT_tessellation_shader EXT_texture_buffer EXT_texture_compression_bptc
    EXT_texture_cube_map_array EXT_texture_filter_minmax EXT_texture_norm16 EXT_texture_query_lod
    EXT_texture_sRGB_R8 EXT_texture_sRGB_RG8 KHR_blend_equation_advanced
    KHR_blend_equation_advanced_coherent KHR_robust_buffer_access_behavior KHR_robustness
    MESA_texture_const_bandwidth NV_texture_barrier OES_geometry_point_size OES_geometry_shader
    OES_gpu_shader5 OES_sample_shading OES_sample_variables OES_shader_multisample_interpolation
    OES_tessellation_point_size OES_tessellation_shader OES_texture_buffer
    OES_texture_cube_map_array OES_texture_float_linear OES_viewport_array
"""


def _with_common(names: str) -> frozenset[str]:
    return frozenset(f"GL_{name}" for name in f"{_COMMON} {names}".split())


V3D_4 = _with_common(_V3D)
V3D_7 = _with_common(f"{_V3D} EXT_depth_clamp")
BIFROST = _with_common(f"{_PANFROST} EXT_base_instance")
VALHALL = _with_common(f"{_PANFROST} EXT_texture_compression_astc_decode_mode")
ADRENO_6 = _with_common(_FREEDRENO)
ADRENO_7 = _with_common(f"{_FREEDRENO} NV_sample_locations")
