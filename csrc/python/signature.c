#include "python/signature.h"

#include "core/compiler.h"

static const char *const kind_names[] = {
    [PY_KIND_AXIS] = "axis",       [PY_KIND_AXES] = "axes",       [PY_KIND_FLAG] = "flag",
    [PY_KIND_REAL] = "real",       [PY_KIND_INTEGER] = "integer", [PY_KIND_DTYPE] = "dtype",
    [PY_KIND_DEVICE] = "device",   [PY_KIND_OUT] = "out",         [PY_KIND_WRT] = "wrt",
    [PY_KIND_CHOICE] = "choice",   [PY_KIND_ANY] = "any",         [PY_KIND_LENGTH] = "length",
    [PY_KIND_SHAPE] = "shape",     [PY_KIND_OFFSET] = "offset",   [PY_KIND_OFFSETS] = "offsets",
    [PY_KIND_INDICES] = "indices", [PY_KIND_ARRAY] = "array",     [PY_KIND_SCALAR] = "scalar",
};

typedef struct word {
    char chars[32];
} word;

/* Steps over `prefix` if the text goes on with it. */
static bool skip(const char **text, const char *prefix) {
    bool is_next = strncmp(*text, prefix, strlen(prefix)) == 0;
    *text += is_next ? strlen(prefix) : 0;
    return is_next;
}

static word next_word(const char **text) {
    word next = {""};
    size_t length = ZT_MIN(strcspn(*text, ":=|, "), sizeof next.chars - 1);
    memcpy(next.chars, *text, length);
    *text += length;
    return next;
}

/* PY_KIND_OPERAND if there is no such kind. */
static py_kind kind_named(const char *name) {
    int kind = 0;
    while (kind < ZT_LENGTH(kind_names) && strcmp(name, kind_names[kind]) != 0)
        kind++;
    return (py_kind)kind;
}

static PyObject *unquoted(py_call *call, const char *quoted) {
    return py_hold(call,
                   PyUnicode_FromStringAndSize(quoted + 1, (Py_ssize_t)strcspn(quoted + 1, "'")));
}

static bool set_item(py_call *call, PyObject *dict, const char *key, PyObject *new_value) {
    return py_hold(call, new_value) && PyDict_SetItemString(dict, key, new_value) == 0;
}

/* Reads what follows the colon: a kind and values, with " | " between them. */
static bool read_type(py_call *call, const char **text, const char *name, py_signature *signature,
                      py_kind *kind) {
    PyObject *choices = py_hold(call, PyList_New(0));
    if (!choices)
        return false;
    do {
        word part = next_word(text);
        PyObject *choice = Py_None;
        if (part.chars[0] == '\'') {
            *kind = PY_KIND_CHOICE;
            choice = unquoted(call, part.chars);
        } else if (strcmp(part.chars, "None") != 0) {
            *kind = kind_named(part.chars);
            continue;
        }
        if (!choice || PyList_Append(choices, choice) < 0)
            return false;
    } while (skip(text, " | "));
    if (*kind == PY_KIND_OPERAND)
        return py_fail(call, PyExc_ImportError, "%s is of an unknown kind", name);
    return set_item(call, signature->kind_names, name, PyUnicode_FromString(kind_names[*kind])) &&
           (PyList_GET_SIZE(choices) == 0 ||
            set_item(call, signature->choices, name, PyList_AsTuple(choices)));
}

static bool read_parameter(py_call *call, const char **text, const char *name, int operand_count,
                           py_signature *signature) {
    if (signature->count == PY_MAX_PARAMETERS)
        return py_fail(call, PyExc_ImportError, "has more than %d parameters", PY_MAX_PARAMETERS);
    bool is_operand = signature->count < operand_count, is_typed = skip(text, ": ");
    if (is_typed == is_operand)
        return py_fail(call, PyExc_ImportError,
                       is_operand ? "%s is an operand, and takes no kind" : "%s has no kind", name);
    py_kind *kind = &signature->kinds[signature->count++];
    *kind = PY_KIND_OPERAND;
    return is_operand || read_type(call, text, name, signature, kind);
}

/* Not with snprintf, which is slow enough to show in the time of the import. */
static void append(py_signature *signature, const char *separator, word next) {
    char *text = signature->untyped;
    strncat(text, *text ? separator : "", sizeof signature->untyped - strlen(text) - 1);
    strncat(text, next.chars, sizeof signature->untyped - strlen(text) - 1);
}

bool py_read_signature(py_call *call, const char *text, int operand_count,
                       py_signature *signature) {
    *signature = (py_signature){.kind_names = py_hold(call, PyDict_New())};
    if (!signature->kind_names || !(signature->choices = py_hold(call, PyDict_New())))
        return false;
    do {
        word name = next_word(&text);
        append(signature, ", ", name);
        bool is_marker = name.chars[0] == '/' || name.chars[0] == '*';
        if (!is_marker && !read_parameter(call, &text, name.chars, operand_count, signature))
            return false;
        if (skip(&text, " = "))
            append(signature, "=", next_word(&text));
    } while (skip(&text, ", "));
    return !*text || py_fail(call, PyExc_ImportError, "cannot read the signature at '%s'", text);
}
