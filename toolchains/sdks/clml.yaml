schema: 1
title: Adreno OpenCL ML (CLML) SDK
get: https://www.qualcomm.com/developer/software/adreno-gpu-sdk
variables: [ADRENO_OPENCL, CLML_SDK_ROOT]
version:
  files: [CL/cl_qcom_ml_ops.h]
  pattern: '(?s)CL_QCOM_ML_OPS_H_MAJOR_VERSION +(\d+).*?CL_QCOM_ML_OPS_H_MINOR_VERSION +(\d+)'
files:
  - CL/cl_qcom_ml_ops.h
  - lib64/libOpenCL.so
license: LicenseRef-Qualcomm-Adreno-SDK
# The phone's own libOpenCL.so goes with its GPU driver, and a copy in the bundle would hide it.
link-only: [lib*/libOpenCL*.so]
