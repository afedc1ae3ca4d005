/* DLPack's capsules, in both directions and on both devices. The streams are ztensor/_dlpack.py's.
 */
#include "python/device.h"

/* The layout of DLPack 1.x, and of the capsules before it. */

enum { DL_CPU = 1, DL_CUDA = 2, DL_CUDA_HOST = 3, DL_CUDA_MANAGED = 13 };
enum { DL_READ_ONLY = 1, DL_IS_COPIED = 2 };

typedef struct dl_tensor {
    void *data;
    int32_t device_type, device_id, rank;
    uint8_t code, bits;
    uint16_t lanes;
    int64_t *shape, *strides; /* the strides count elements; NULL means C order */
    uint64_t byte_offset;
} dl_tensor;

typedef struct dl_legacy {
    dl_tensor tensor;
    void *context;
    void (*deleter)(struct dl_legacy *self);
} dl_legacy;

typedef struct dl_versioned {
    uint32_t major, minor;
    void *context;
    void (*deleter)(struct dl_versioned *self);
    uint64_t flags;
    dl_tensor tensor;
} dl_versioned;

/* A consumer renames the capsule, and from then on it is the one to call the deleter. */
static const char LEGACY[] = "dltensor", USED_LEGACY[] = "used_dltensor";
static const char VERSIONED[] = "dltensor_versioned", USED_VERSIONED[] = "used_dltensor_versioned";

static uint8_t code_of(zt_dtype dtype) {
    static const uint8_t by_kind[] = {[ZT_KIND_SIGNED] = 0,
                                      [ZT_KIND_UNSIGNED] = 1,
                                      [ZT_KIND_FLOAT] = 2,
                                      [ZT_KIND_COMPLEX] = 5,
                                      [ZT_KIND_BOOL] = 6};
    return dtype == ZT_BFLOAT16 ? 4 : by_kind[zt_kind_of(dtype)];
}

/* The destructor of a capsule that still has its first name. */
static void delete_tensor(PyObject *capsule) {
    /* A deleter may run Python code, which must not meet an exception that is on its way. */
    PyObject *type, *value, *traceback;
    PyErr_Fetch(&type, &value, &traceback);
    if (PyCapsule_IsValid(capsule, VERSIONED)) {
        dl_versioned *managed = PyCapsule_GetPointer(capsule, VERSIONED);
        if (managed->deleter)
            managed->deleter(managed);
    } else if (PyCapsule_IsValid(capsule, LEGACY)) {
        dl_legacy *managed = PyCapsule_GetPointer(capsule, LEGACY);
        if (managed->deleter)
            managed->deleter(managed);
    }
    PyErr_Restore(type, value, traceback);
}

/* Lending */

typedef struct loan {
    dl_legacy legacy;
    dl_versioned versioned;
    PyObject *array;
    zt_layout layout;
} loan;

/* Any thread may end a loan, even after Python has gone. */
static void end_loan(loan *ended) {
    if (Py_IsInitialized()) {
        PyGILState_STATE state = PyGILState_Ensure();
        Py_DECREF(ended->array);
        PyGILState_Release(state);
    }
    PyMem_RawFree(ended);
}

static void end_legacy_loan(dl_legacy *managed) {
    end_loan(managed->context);
}

static void end_versioned_loan(dl_versioned *managed) {
    end_loan(managed->context);
}

static PyObject *lend(py_call *call, PyObject *arguments) {
    PyObject *array;
    int is_versioned, is_copy;
    zt_view view;
    if (!PyArg_ParseTuple(arguments, "Opp", &array, &is_versioned, &is_copy) ||
        !(array = py_read_base(call, "the data", array, &view)))
        return NULL;
    loan *made = PyMem_RawMalloc(sizeof *made);
    if (!made)
        return PyErr_NoMemory();
    for (int axis = 0; axis < view.rank; axis++) {
        made->layout.shape[axis] = view.shape[axis];
        made->layout.strides[axis] = view.strides[axis] / zt_itemsize(view.dtype);
    }
    dl_tensor tensor = {.data = zt_view_size(&view) > 0 ? view.data : NULL,
                        .device_type = view.device == ZT_CPU ? DL_CPU : DL_CUDA,
                        .rank = view.rank,
                        .code = code_of(view.dtype),
                        .bits = (uint8_t)(8 * zt_itemsize(view.dtype)),
                        .lanes = 1,
                        .shape = made->layout.shape,
                        .strides = made->layout.strides};
    uint64_t flags = is_copy ? DL_IS_COPIED : DL_READ_ONLY;
    made->legacy = (dl_legacy){tensor, made, end_legacy_loan};
    made->versioned = (dl_versioned){1, 0, made, end_versioned_loan, flags, tensor};
    made->array = Py_NewRef(array);
    PyObject *capsule = is_versioned ? PyCapsule_New(&made->versioned, VERSIONED, delete_tensor)
                                     : PyCapsule_New(&made->legacy, LEGACY, delete_tensor);
    if (!capsule)
        end_loan(made);
    return py_hold(call, capsule);
}

/* Borrowing */

static bool read_dtype(py_call *call, const dl_tensor *tensor, zt_dtype *dtype) {
    for (*dtype = ZT_BOOL; *dtype <= ZT_COMPLEX128; ++*dtype)
        if (tensor->code == code_of(*dtype) && tensor->bits == 8 * zt_itemsize(*dtype) &&
            tensor->lanes == 1)
            return true;
    return py_fail(call, PyExc_BufferError, "no dtype has DLPack's type code %d and %d x %d bits",
                   tensor->code, tensor->lanes, tensor->bits);
}

static bool read_tensor(py_call *call, const dl_tensor *tensor, zt_view *view, int64_t *strides) {
    int type = tensor->device_type;
    bool is_on_cuda = (type == DL_CUDA || type == DL_CUDA_MANAGED) && tensor->device_id == 0;
    if (!is_on_cuda && type != DL_CPU && type != DL_CUDA_HOST)
        return py_fail(call, PyExc_BufferError,
                       "DLPack's device (%d, %d) is neither the cpu nor the first CUDA device",
                       type, tensor->device_id);
    *view = (zt_view){.data = (char *)tensor->data + tensor->byte_offset,
                      .rank = tensor->rank,
                      .shape = tensor->shape,
                      .strides = strides,
                      .device = is_on_cuda ? ZT_CUDA : ZT_CPU};
    if (!read_dtype(call, tensor, &view->dtype) || !py_ok(call, zt_check_description("x", view)))
        return false;
    int64_t size = zt_itemsize(view->dtype), dense = size;
    for (int axis = view->rank - 1; axis >= 0; dense *= view->shape[axis--])
        strides[axis] = tensor->strides ? tensor->strides[axis] * size : dense;
    if (is_on_cuda && (uintptr_t)view->data % (uintptr_t)size != 0)
        return py_fail(call, PyExc_BufferError, "x is on cuda and not aligned to its elements");
    return true;
}

/* The lender may reuse the memory at once, on a stream that does not wait for ours. */
static void give_back(PyObject *owner) {
    const zt_cuda_interface *cuda = PyCapsule_GetContext(owner);
    if (cuda) {
        PyThreadState *state = PyEval_SaveThread();
        cuda->synchronize();
        PyEval_RestoreThread(state);
    }
    delete_tensor(owner);
}

static PyObject *borrow(py_call *call, PyObject *capsule) {
    bool is_versioned = PyCapsule_IsValid(capsule, VERSIONED);
    const char *name = is_versioned ? VERSIONED : LEGACY;
    if (!PyCapsule_IsValid(capsule, name))
        return py_fail(call, PyExc_BufferError, "%R is not an unused DLPack capsule", capsule),
               NULL;
    void *managed = PyCapsule_GetPointer(capsule, name);
    if (is_versioned && ((dl_versioned *)managed)->major != 1)
        return py_fail(call, PyExc_BufferError, "x is not in version 1 of DLPack"), NULL;

    const dl_tensor *tensor =
        is_versioned ? &((dl_versioned *)managed)->tensor : &((dl_legacy *)managed)->tensor;
    const zt_cuda_interface *cuda = NULL;
    int64_t strides[ZT_MAX_RANK];
    zt_view view;
    if (!read_tensor(call, tensor, &view, strides) ||
        (view.device == ZT_CUDA && !(cuda = py_cuda(call))))
        return NULL;
    PyObject *owner = py_hold(call, PyCapsule_New(managed, name, give_back));
    if (!owner)
        return NULL;
    PyCapsule_SetContext(owner, (void *)cuda);
    PyCapsule_SetName(capsule, is_versioned ? USED_VERSIONED : USED_LEGACY);
    return py_array_over(call, &view, owner, false);
}

static PyObject *hand_over(py_call *call, PyObject *object) {
    int64_t stream;
    const zt_cuda_interface *cuda = py_cuda(call);
    if (!cuda || !py_read_integer(call, "stream", object, &stream))
        return NULL;
    return py_ok(call, cuda->hand_over((uintptr_t)stream)) ? Py_None : NULL;
}

PY_METHOD(lend, "__dlpack__")
PY_METHOD(borrow, "from_dlpack")
PY_METHOD(hand_over, "__dlpack__")

PyMethodDef py_dlpack_methods[] = {
    {"lend", lend_method, METH_VARARGS,
     "(array, is_versioned, is_copy): a capsule for a native array with strides of whole "
     "elements."},
    {"borrow", borrow_method, METH_O, "A read-only array over the memory in a capsule."},
    {"hand_over", hand_over_method, METH_O, "Makes a CUDA stream wait for the work queued."},
    {NULL},
};
