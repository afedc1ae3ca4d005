/* Loads and launches fusion groups. */
#include <vector>

#include "cuda/interpreter.cuh"

using namespace zt;

void (*zt::interpreters[ZT_FLOAT64 + 1])(fused_arguments);
zt_fusion_support zt::fusion_support[ZT_OP_COUNT];

zt_fusion_support zt_cuda_support_for(zt_op_id op) {
    return fusion_support[op];
}

static fused_array layout_of(const zt_fused_array &array) {
    bool is_one_element = true;
    for (int loop = 0; loop < array.rank; loop++)
        is_one_element &= array.strides[loop] == 0 || array.shape[loop] == 1;
    return {array.dtype, array.is_dense, is_one_element,
            walk<1>::over(array.rank, array.shape, 1,
                          [&](int, int loop) { return array.strides[loop]; })};
}

/* The layouts of its arrays, and then its instructions. */
zt_status zt_cuda_load_group(zt_fused_group *group) {
    size_t layouts = group->array_count * sizeof(fused_array);
    size_t instructions = group->instruction_count * sizeof(zt_fused_instruction);
    std::vector<char> code(layouts + instructions);
    for (int k = 0; k < group->array_count; k++) {
        fused_array layout = layout_of(group->arrays[k]);
        memcpy(&code[k * sizeof layout], &layout, sizeof layout);
    }
    memcpy(&code[layouts], group->instructions, instructions);
    ZT_TRY(zt_cuda_allocate(code.size(), &group->code));
    return zt_cuda_send(group->code, code.data(), code.size());
}

zt_status zt_cuda_run_group(const zt_fused_group *group, char *const *addresses,
                            const zt_reduce_job *reduction, zt_verdict *verdict) {
    fused_arguments a = {};
    a.size = (uint32_t)group->size;
    a.instruction_count = group->instruction_count;
    a.layouts = (const fused_array *)group->code;
    a.instructions = (const zt_fused_instruction *)(a.layouts + group->array_count);
    a.verdict = verdict;
    memcpy(a.addresses, addresses, group->array_count * sizeof *addresses);

    launch_shape shape = {blocks_for(a.size, BLOCK * packet_length(zt_itemsize(group->precision)))};
    scratch<char> partials;
    if (reduction) {
        a.pipeline = reduction->pipeline;
        ZT_TRY(share_out(*reduction, a, shape, partials));
    }
    shape.shared_bytes = (group->slot_count + 1) * SLOT_BYTES;
    return launch(interpreters[group->precision], shape, a);
}
