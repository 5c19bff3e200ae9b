# Compiles the shaders and embeds them in scoria_vulkan. The Vulkan loader is opened at run time, never linked.
find_path(SCORIA_VULKAN_INCLUDE vulkan/vulkan_core.h HINTS $ENV{VULKAN_SDK}/include REQUIRED)
find_program(SCORIA_GLSLANG NAMES glslangValidator glslang HINTS $ENV{VULKAN_SDK}/bin REQUIRED)

set(shader_source ${PROJECT_SOURCE_DIR}/native/vulkan/shaders)
set(shader_output ${PROJECT_BINARY_DIR}/shaders)
set(pack_shader ${PROJECT_SOURCE_DIR}/cmake/pack-shader.sh)
file(GLOB shader_includes CONFIGURE_DEPENDS ${shader_source}/*.glsl)
file(MAKE_DIRECTORY ${shader_output})

include(cmake/ShaderConstants.cmake)

# Further arguments go to glslang.
function(scoria_shader name source)
  set(words ${shader_output}/${name}.inc)
  add_custom_command(
    OUTPUT ${words}
    COMMAND ${SCORIA_GLSLANG} --quiet --target-env vulkan1.2 -I${shader_output} ${ARGN} -o ${words}.spv ${source}.comp
    COMMAND bash ${pack_shader} ${words}.spv ${words}
    WORKING_DIRECTORY ${shader_source}
    DEPENDS ${shader_source}/${source}.comp ${shader_includes} ${pack_shader}
    COMMENT "Compiling shader ${name}"
    VERBATIM)
  target_sources(scoria_vulkan PRIVATE ${words})
endfunction()

# These keep every function of program.glsl, which the linker finds by name.
foreach(name pointwise reduce gemm_thin gemm_strands project stages)
  scoria_shader(${name} ${name} --keep-uncalled)
endforeach()
foreach(name pointwise reduce)
  scoria_shader(${name}_wide ${name} --keep-uncalled -DWIDE)
endforeach()
scoria_shader(gemm_f32 gemm_tiled --keep-uncalled -DSUM_F32)
scoria_shader(gemm_u32 gemm_tiled --keep-uncalled -DSUM_U32)
scoria_shader(gemm_u64 gemm_tiled --keep-uncalled -DSUM_U64)
foreach(name scan rowwise philox decode sort_runs sort_first sort_merge bucket scatter attention attention_merge
             paged_attention paged_merge sample_peaks sample)
  scoria_shader(${name} ${name})
endforeach()

# Cooperative matrices need a newer glslang and newer headers than some distributions have.
set(probe ${shader_output}/probe.comp)
file(WRITE ${probe} "#version 460\n#extension GL_EXT_bfloat16 : require\n"
                    "#extension GL_NV_cooperative_matrix2 : require\nvoid main() {}\n")
execute_process(COMMAND ${SCORIA_GLSLANG} --target-env vulkan1.3 -o ${probe}.spv ${probe} RESULT_VARIABLE probe_failed
                OUTPUT_QUIET ERROR_QUIET)
file(STRINGS ${SCORIA_VULKAN_INCLUDE}/vulkan/vulkan_core.h declared REGEX "define VK_KHR_shader_bfloat16 1")
if(declared AND NOT probe_failed)
  set(coopmat2 gemm_coopmat2 --keep-uncalled --target-env vulkan1.3)
  scoria_shader(gemm_matrices_f16 gemm_matrices --keep-uncalled)
  scoria_shader(gemm_matrices_bf16 gemm_matrices --keep-uncalled -DBF16)
  scoria_shader(gemm_coopmat2_f16 ${coopmat2})
  scoria_shader(gemm_coopmat2_bf16 ${coopmat2} -DBF16)
  scoria_shader(gemm_coopmat2_one_subgroup ${coopmat2} -DONE_SUBGROUP)
  target_compile_definitions(scoria_vulkan PUBLIC SCORIA_MATRICES)
else()
  message(STATUS "glslang or the Vulkan headers are too old for cooperative matrices: those shaders are left out")
endif()

set_source_files_properties(native/vulkan/shaders.cc PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
target_include_directories(scoria_vulkan SYSTEM PUBLIC ${SCORIA_VULKAN_INCLUDE})
target_include_directories(scoria_vulkan SYSTEM PRIVATE ${shader_output})
