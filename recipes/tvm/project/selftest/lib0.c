// tvm target: {"kind":"c","tag":"","keys":["cpu"]}
#define TVM_EXPORTS
#include "tvm/ffi/extra/c_env_api.h"
#include "tvm/runtime/base.h"
#include "tvm/runtime/c_backend_api.h"
#include "tvm/ffi/c_api.h"
#include <math.h>
#include <stdbool.h>
void* __tvm_ffi__library_ctx = NULL;
#ifdef __cplusplus
extern "C"
#endif
TVM_DLL int32_t __tvm_ffi_avg_pool2d(void* self_handle, void* args, int32_t num_args, void* result);
#ifdef __cplusplus
extern "C"
#endif
TVM_DLL int32_t __tvm_ffi_max_pool2d(void* self_handle, void* args, int32_t num_args, void* result);
#ifdef __cplusplus
extern "C"
#endif
TVM_DLL int32_t __tvm_ffi_avg_pool2d(void* self_handle, void* args, int32_t num_args, void* result) {
  int32_t image_type_index = (((TVMFFIAny*)args)[0].type_index);
  void* condval;
  if (image_type_index == 70) {
    condval = ((void*)((char*)(((TVMFFIAny*)args)[0].v_ptr) + 24));
  } else {
    condval = (((TVMFFIAny*)args)[0].v_ptr);
  }
  void* image_handle = (void*)condval;
  int32_t pool_avg_type_index = (((TVMFFIAny*)args)[1].type_index);
  void* condval_1;
  if (pool_avg_type_index == 70) {
    condval_1 = ((void*)((char*)(((TVMFFIAny*)args)[1].v_ptr) + 24));
  } else {
    condval_1 = (((TVMFFIAny*)args)[1].v_ptr);
  }
  void* pool_avg_handle = (void*)condval_1;
  int64_t* avg_pool2d_image_shape = (int64_t*)(((DLTensor*)image_handle)[0].shape);
  int64_t* avg_pool2d_image_strides = (int64_t*)(((DLTensor*)image_handle)[0].strides);
  int32_t dev_id = (((DLTensor*)image_handle)[0].device.device_id);
  int64_t* avg_pool2d_pool_avg_shape = (int64_t*)(((DLTensor*)pool_avg_handle)[0].shape);
  int64_t* avg_pool2d_pool_avg_strides = (int64_t*)(((DLTensor*)pool_avg_handle)[0].strides);
  if (!(avg_pool2d_image_strides == NULL)) {
  }
  if (!(avg_pool2d_pool_avg_strides == NULL)) {
  }
  float* image = ((float*)((float*)(((DLTensor*)image_handle)[0].data)));
  float* pool_avg = ((float*)((float*)(((DLTensor*)pool_avg_handle)[0].data)));
  float pool_sum_ptr[32];
  for (int32_t ax1 = 0; ax1 < 2; ++ax1) {
    for (int32_t ax2 = 0; ax2 < 4; ++ax2) {
      for (int32_t ax3 = 0; ax3 < 4; ++ax3) {
        for (int32_t rv0 = 0; rv0 < 3; ++rv0) {
          for (int32_t rv1 = 0; rv1 < 3; ++rv1) {
            int32_t cse_v1 = (((ax1 * 16) + (ax2 * 4)) + ax3);
            if ((rv0 == 0) && (rv1 == 0)) {
              pool_sum_ptr[cse_v1] = 0.000000e+00f;
            }
            pool_sum_ptr[cse_v1] = (pool_sum_ptr[cse_v1] + image[(((((ax1 * 81) + (ax2 * 18)) + (rv0 * 9)) + (ax3 * 2)) + rv1)]);
          }
        }
      }
    }
  }
  for (int32_t ax1_1 = 0; ax1_1 < 2; ++ax1_1) {
    for (int32_t ax2_1 = 0; ax2_1 < 4; ++ax2_1) {
      for (int32_t ax3_1 = 0; ax3_1 < 4; ++ax3_1) {
        int32_t cse_v2 = (((ax1_1 * 16) + (ax2_1 * 4)) + ax3_1);
        pool_avg[cse_v2] = (pool_sum_ptr[cse_v2] / 9.000000e+00f);
      }
    }
  }
  return 0;
}

#ifdef __cplusplus
extern "C"
#endif
TVM_DLL int32_t __tvm_ffi_max_pool2d(void* self_handle, void* args, int32_t num_args, void* result) {
  int32_t image_type_index = (((TVMFFIAny*)args)[0].type_index);
  void* condval;
  if (image_type_index == 70) {
    condval = ((void*)((char*)(((TVMFFIAny*)args)[0].v_ptr) + 24));
  } else {
    condval = (((TVMFFIAny*)args)[0].v_ptr);
  }
  void* image_handle = (void*)condval;
  int32_t pool_max_type_index = (((TVMFFIAny*)args)[1].type_index);
  void* condval_1;
  if (pool_max_type_index == 70) {
    condval_1 = ((void*)((char*)(((TVMFFIAny*)args)[1].v_ptr) + 24));
  } else {
    condval_1 = (((TVMFFIAny*)args)[1].v_ptr);
  }
  void* pool_max_handle = (void*)condval_1;
  int64_t* max_pool2d_image_shape = (int64_t*)(((DLTensor*)image_handle)[0].shape);
  int64_t* max_pool2d_image_strides = (int64_t*)(((DLTensor*)image_handle)[0].strides);
  int32_t dev_id = (((DLTensor*)image_handle)[0].device.device_id);
  int64_t* max_pool2d_pool_max_shape = (int64_t*)(((DLTensor*)pool_max_handle)[0].shape);
  int64_t* max_pool2d_pool_max_strides = (int64_t*)(((DLTensor*)pool_max_handle)[0].strides);
  if (!(max_pool2d_image_strides == NULL)) {
  }
  if (!(max_pool2d_pool_max_strides == NULL)) {
  }
  float* image = ((float*)((float*)(((DLTensor*)image_handle)[0].data)));
  float* pool_max = ((float*)((float*)(((DLTensor*)pool_max_handle)[0].data)));
  for (int32_t ax1 = 0; ax1 < 2; ++ax1) {
    for (int32_t ax2 = 0; ax2 < 4; ++ax2) {
      for (int32_t ax3 = 0; ax3 < 4; ++ax3) {
        for (int32_t rv0 = 0; rv0 < 3; ++rv0) {
          for (int32_t rv1 = 0; rv1 < 3; ++rv1) {
            int32_t cse_v1 = (((ax1 * 16) + (ax2 * 4)) + ax3);
            if ((rv0 == 0) && (rv1 == 0)) {
              pool_max[cse_v1] = -3.402823e+38f;
            }
            float v_ = pool_max[cse_v1];
            float v__1 = image[(((((ax1 * 81) + (ax2 * 18)) + (rv0 * 9)) + (ax3 * 2)) + rv1)];
            pool_max[cse_v1] = ((v_) > (v__1) ? (v_) : (v__1));
          }
        }
      }
    }
  }
  return 0;
}

