/* NumPy's dtypes and ours. bfloat16 is the one that ml_dtypes registers. */
#include "python/binding.h"

static bool is_bfloat16(PyArray_Descr *descr) {
    return PyTypeNum_ISUSERDEF(descr->type_num) &&
           strcmp(descr->typeobj->tp_name, "ml_dtypes.bfloat16") == 0;
}

bool py_dtype_of(py_call *call, const char *name, PyArray_Descr *descr, zt_dtype *dtype) {
    int type = descr->type_num;
    if (PyTypeNum_ISINTEGER(type)) {
        int doublings = __builtin_ctzll((unsigned long long)PyDataType_ELSIZE(descr));
        *dtype = (zt_dtype)((PyTypeNum_ISSIGNED(type) ? ZT_INT8 : ZT_UINT8) + doublings);
        return true;
    }
    switch (type) {
        /* clang-format off */
    case NPY_BOOL:    *dtype = ZT_BOOL;       return true;
    case NPY_HALF:    *dtype = ZT_FLOAT16;    return true;
    case NPY_FLOAT:   *dtype = ZT_FLOAT32;    return true;
    case NPY_DOUBLE:  *dtype = ZT_FLOAT64;    return true;
    case NPY_CFLOAT:  *dtype = ZT_COMPLEX64;  return true;
    case NPY_CDOUBLE: *dtype = ZT_COMPLEX128; return true;
    default:          *dtype = ZT_BFLOAT16;   break;
        /* clang-format on */
    }
    return is_bfloat16(descr) ||
           py_fail(call, PyExc_TypeError,
                   "%s has dtype %S, which is not bool, an integer or a float of up to 64 bits",
                   name, descr);
}

static PyArray_Descr *bfloat16_descr(void) {
    PyArray_Descr *descr = NULL;
    PyObject *module = PyImport_ImportModule("ml_dtypes");
    PyObject *type = module ? PyObject_GetAttrString(module, "bfloat16") : NULL;
    if (type)
        PyArray_DescrConverter(type, &descr);
    Py_XDECREF(type);
    Py_XDECREF(module);
    return descr;
}

PyArray_Descr *py_descr_of(zt_dtype dtype) {
    static const int type_numbers[ZT_DTYPE_COUNT] = {
        [ZT_BOOL] = NPY_BOOL,        [ZT_UINT8] = NPY_UINT8,        [ZT_UINT16] = NPY_UINT16,
        [ZT_UINT32] = NPY_UINT32,    [ZT_UINT64] = NPY_UINT64,      [ZT_INT8] = NPY_INT8,
        [ZT_INT16] = NPY_INT16,      [ZT_INT32] = NPY_INT32,        [ZT_INT64] = NPY_INT64,
        [ZT_FLOAT16] = NPY_HALF,     [ZT_FLOAT32] = NPY_FLOAT,      [ZT_FLOAT64] = NPY_DOUBLE,
        [ZT_COMPLEX64] = NPY_CFLOAT, [ZT_COMPLEX128] = NPY_CDOUBLE,
    };
    return dtype == ZT_BFLOAT16 ? bfloat16_descr() : PyArray_DescrFromType(type_numbers[dtype]);
}
