// What the shaders for cooperative matrices start with. Their operands are F16 or BF16, and their sums F32.
#extension GL_KHR_cooperative_matrix : require
#extension GL_KHR_memory_scope_semantics : require
#ifdef BF16
#extension GL_EXT_bfloat16 : require
#define Element bfloat16_t
#else
#extension GL_EXT_shader_explicit_arithmetic_types_float16 : require
#define Element float16_t
#endif
#include "common.glsl"
#include "gemm.glsl"
