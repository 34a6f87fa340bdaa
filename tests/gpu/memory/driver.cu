/* The driver API, with two modules compiled from PTX that have a kernel of the same name. */
#include <cuda.h>

#include <string>

#include "cases.cuh"

static CUfunction compile(unsigned stride_bytes)
{
    std::string ptx = R"(.version 7.0 .target sm_75 .address_size 64
        .visible .entry same(.param .u64 data) {
            .reg .u32 t; .reg .u64 a;
            ld.param.u64 a, [data]; mov.u32 t, %tid.x; mad.wide.u32 a, t, STRIDE, a; st.global.u32 [a], t; ret;
        })";
    ptx.replace(ptx.find("STRIDE"), 6, std::to_string(stride_bytes));
    CUmodule module;
    CUfunction function;
    CHECK(cuModuleLoadData(&module, ptx.c_str()));
    CHECK(cuModuleGetFunction(&function, module, "same"));
    return function;
}

int main()
{
    unsigned *data = words(1024);
    size_t size = sizeof data;
    void *parameters[] = {&data};
    void *extra[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, &data, CU_LAUNCH_PARAM_BUFFER_SIZE, &size, CU_LAUNCH_PARAM_END};
    CUfunction dense = compile(4), sparse = compile(32);
    CHECK(cuLaunchKernel(dense, 1, 1, 1, 32, 1, 1, 0, nullptr, parameters, nullptr));
    CHECK(cuLaunchKernel(sparse, 1, 1, 1, 32, 1, 1, 0, nullptr, nullptr, extra));
    print_checksum(data, 1024);

    /* The next module may get the same handles. */
    CUmodule module;
    CHECK(cuFuncGetModule(&module, sparse));
    CHECK(cuModuleUnload(module));
    CHECK(cuLaunchKernel(compile(16), 1, 1, 1, 32, 1, 1, 0, nullptr, parameters, nullptr));
    print_checksum(data, 1024);
}
