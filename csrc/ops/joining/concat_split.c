/* The whole is seen as a matrix whose columns are the joining axis and those that run faster in
 * memory. The pieces that are matrices in the same sense, and stored alike, go to the device in one
 * job; any other gets a copy of its own. */
#include "ops/joining/concat_split.h"

#include <stdlib.h>

#include "core/compiler.h"
#include "core/dtype.h"
#include "core/error.h"
#include "ops/staging.h"

/* A piece of this many elements is worth a pass of its own. */
enum { LARGE_PIECE = 1 << 16, FEW_PIECES = 16 };

typedef struct transfer {
    const zt_partition *partition;
    const zt_view *const *targets;
    bool joins;
    /* Whether the pieces that are zt_zero itself have been written already. */
    bool is_cleared;
    zt_view whole;
    /* The whole's long axes from the fastest up. The first `column_axes` make the columns. */
    int axes[ZT_MAX_RANK];
    int long_axes, column_axes;
    zt_concat_split_job job;
} transfer;

static const zt_view *view_of_piece(const transfer *t, int64_t i) {
    const zt_view *piece = t->targets ? t->targets[i] : &t->partition->pieces[i];
    return t->is_cleared && piece->data == zt_zero.data ? NULL : piece;
}

int64_t zt_length_of_piece(const zt_partition *partition, int64_t i) {
    if (partition->joint == ZT_STACKED)
        return 1;
    const zt_view *piece = &partition->pieces[i];
    return partition->joint == ZT_FLATTENED ? zt_flat_length(piece) : piece->shape[partition->axis];
}

/* The one stride with which `strides` step through these axes of `shape`, if there is one. */
static bool merge_axes(const int *axes, int count, const int64_t *shape, const int64_t *strides,
                       int64_t *stride) {
    int64_t length = 1;
    for (int k = 0; k < count; length *= shape[axes[k++]]) {
        if (shape[axes[k]] > 1 && length == 1)
            *stride = strides[axes[k]];
        else if (shape[axes[k]] > 1 && strides[axes[k]] != *stride * length)
            return false;
    }
    return true;
}

static bool as_matrix(const transfer *t, const int64_t *shape, const int64_t *strides,
                      zt_piece *matrix) {
    matrix->row_stride = 0;
    matrix->column_stride = zt_itemsize(t->whole.dtype);
    return merge_axes(t->axes, t->column_axes, shape, strides, &matrix->column_stride) &&
           merge_axes(t->axes + t->column_axes, t->long_axes - t->column_axes, shape, strides,
                      &matrix->row_stride);
}

/* Sets up the job, and tells whether the whole has the form that it needs. */
static bool plan_whole(transfer *t, const zt_view *whole) {
    t->whole = *whole;
    t->long_axes = zt_sort_axes(t->axes, whole->rank, whole->shape, whole);
    int64_t columns = 1;
    for (t->column_axes = 0; t->column_axes < t->long_axes;) {
        int axis = t->axes[t->column_axes++];
        columns *= whole->shape[axis];
        if (axis == t->partition->axis)
            break;
    }
    zt_piece matrix;
    bool is_matrix = as_matrix(t, whole->shape, whole->strides, &matrix);
    t->job = (zt_concat_split_job){.joins = t->joins,
                                   .whole = whole->data,
                                   .itemsize = zt_itemsize(whole->dtype),
                                   .rows = zt_view_size(whole) / columns,
                                   .columns = columns,
                                   .row_stride = matrix.row_stride};
    return is_matrix && matrix.column_stride == t->job.itemsize && zt_is_native(whole);
}

static bool plan_piece(const transfer *t, const zt_view *piece, int64_t length, zt_piece *matrix) {
    if (piece->dtype != t->whole.dtype || !zt_is_native(piece))
        return false;
    zt_layout layout;
    zt_view flat;
    zt_joint joint = t->partition->joint;
    int rank = t->whole.rank, own_rank = rank - (joint == ZT_STACKED);
    if (joint == ZT_FLATTENED && !zt_restride(piece, 1, &length, &layout, &flat))
        return false;
    for (int axis = 0, own = 0; joint != ZT_FLATTENED && axis < rank; axis++) {
        bool is_joined = axis == t->partition->axis;
        layout.shape[axis] = is_joined ? length : t->whole.shape[axis];
        layout.strides[axis] =
            is_joined && joint == ZT_STACKED ? 0 : zt_broadcast_stride(piece, own_rank, own++);
    }
    matrix->data = piece->data;
    return as_matrix(t, layout.shape, layout.strides, matrix);
}

static zt_status copy_piece(const transfer *t, const zt_view *piece, int64_t start,
                            int64_t length) {
    int axis = t->partition->axis;
    zt_layout slice_layout, layout;
    zt_view slice = zt_slice(&t->whole, axis, start, length, &slice_layout), slot = slice;
    if (t->partition->joint == ZT_STACKED)
        slot = zt_drop_axes(&slice, (zt_axis_set)1 << axis, &layout);
    else if (t->partition->joint == ZT_FLATTENED)
        zt_restride(&slice, piece->rank, piece->shape, &layout, &slot);
    if (t->joins)
        return zt_copy(piece, &slot);
    slot = zt_part_for(&slot, piece->dtype);
    return zt_copy(&slot, piece);
}

/* Pieces go into `planned` if they can, and none does if that is NULL. */
static zt_status move_pieces(transfer *t, zt_piece *planned) {
    const zt_partition *partition = t->partition;
    int64_t inner = t->job.columns / t->whole.shape[partition->axis], count = 0;
    for (int64_t i = 0, start = 0, length; i < partition->count; i++, start += length) {
        const zt_view *piece = view_of_piece(t, i);
        length = zt_length_of_piece(partition, i);
        if (!piece || length == 0)
            continue;
        if (planned && plan_piece(t, piece, length, &planned[count])) {
            planned[count].start = start * inner;
            planned[count++].width = length * inner;
        } else {
            ZT_TRY(copy_piece(t, piece, start, length));
        }
    }
    if (count == 0)
        return ZT_OK;
    const zt_backend *backend;
    ZT_TRY(zt_backend_of(t->whole.device, &backend));
    t->job.pieces = planned;
    t->job.count = count;
    return backend->concat_split(&t->job);
}

static zt_status move_pieces_together(transfer *t) {
    zt_piece few[FEW_PIECES];
    int64_t count = t->partition->count;
    zt_piece *planned = count <= FEW_PIECES ? few : malloc((size_t)count * sizeof *planned);
    if (!planned)
        return ZT_FAIL(ZT_ERROR_MEMORY, "cannot allocate the list of pieces");
    zt_status status = move_pieces(t, planned);
    if (planned != few)
        free(planned);
    return status;
}

static bool meets_a_piece(const transfer *t, const zt_view *whole) {
    zt_extent extent = zt_extent_of(whole);
    for (int64_t i = 0; i < t->partition->count; i++) {
        const zt_view *piece = view_of_piece(t, i);
        if (piece && zt_extents_meet(extent, zt_extent_of(piece)))
            return true;
    }
    return false;
}

/* An autodiff pass sends zeros for all the pieces that went unused, and one fill serves them. */
static zt_status clear_for_zeros(transfer *t) {
    int64_t zeros = 0;
    for (int64_t i = 0; t->joins && i < t->partition->count; i++)
        zeros += t->partition->pieces[i].data == zt_zero.data;
    t->is_cleared = zeros > FEW_PIECES;
    return t->is_cleared ? zt_copy(&zt_zero, &t->whole) : ZT_OK;
}

static zt_status run(transfer *t, const zt_view *whole, zt_dtype dtype) {
    int axis = t->partition->axis;
    bool is_ready = plan_whole(t, whole) && whole->dtype == dtype;
    bool overlaps = meets_a_piece(t, whole);
    /* Staging the whole takes a second pass, which only small or interleaved pieces repay. */
    bool are_apart = zt_view_size(whole) / t->partition->count >= LARGE_PIECE && t->axes[0] != axis;
    if (!overlaps && (whole->shape[axis] == 1 || (!is_ready && are_apart)))
        return move_pieces(t, NULL);

    ZT_SCRATCH(staged);
    if (overlaps || !is_ready) {
        zt_spec spec = zt_spec_of(whole);
        spec.dtype = dtype;
        ZT_TRY(zt_scratch_allocate(&staged, &spec, whole));
        if (!t->joins)
            ZT_TRY(zt_copy(whole, &staged.view));
        plan_whole(t, &staged.view);
    }
    ZT_TRY(clear_for_zeros(t));
    ZT_TRY(whole->shape[axis] == 1 ? move_pieces(t, NULL) : move_pieces_together(t));
    return t->joins ? zt_commit_output(&staged, whole) : ZT_OK;
}

zt_status zt_join(const zt_partition *partition, const zt_view *whole) {
    transfer t = {.partition = partition, .joins = true};
    return run(&t, whole, whole->dtype);
}

zt_status zt_split(const zt_view *whole, const zt_partition *partition,
                   const zt_view *const *targets, zt_dtype dtype) {
    transfer t = {.partition = partition, .targets = targets};
    return run(&t, whole, dtype);
}
