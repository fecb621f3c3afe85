// A TFLite external delegate that takes every SOFTMAX and computes it. Its option `gain` makes it wrong.
// The structures mirror the start of those in TFLite's C interface, whose layout is stable.
#include <math.h>
#include <stdlib.h>
#include <string.h>

typedef struct { int size, data[]; } Ints;
typedef struct { int type; float *data; Ints *dims; } Tensor;
typedef struct { Ints *inputs, *outputs; } Node;
typedef struct Context Context;
typedef struct {
  void *init, *free, *prepare;
  int (*invoke)(Context *, Node *);
  void *profiling_string;
  int builtin_code;
  const char *custom_name;
  int version;
  void *external, *async_kernel;
  unsigned long long inplace_operator;
} Registration;
typedef struct Delegate { void *data; int (*prepare)(Context *, struct Delegate *); void *rest[8]; } Delegate;
struct Context {
  size_t tensor_count;
  int (*plan)(Context *, Ints **);
  void *tensors, *implementation, *resize, *report, *add_tensors;
  int (*node)(Context *, int, Node **, Registration **);
  int (*replace)(Context *, Registration, const Ints *, Delegate *);
};

enum { SOFTMAX = 25, TENSOR_BYTES = 112 };
static float gain = 1;

static Tensor *first(Context *context, Ints *indices) {
  return (Tensor *)((char *)context->tensors + TENSOR_BYTES * indices->data[0]);
}

static int softmax(Context *context, Node *node) {
  Tensor *x = first(context, node->inputs), *y = first(context, node->outputs);
  int count = x->dims->data[x->dims->size - 1];
  float sum = 0;
  for (int i = 0; i < count; i++) sum += y->data[i] = expf(gain * x->data[i]);
  for (int i = 0; i < count; i++) y->data[i] /= sum;
  return 0;
}

static int claim(Context *context, Delegate *delegate) {
  Ints *plan;
  context->plan(context, &plan);
  Ints *taken = calloc(plan->size + 1, sizeof(int));
  for (int i = 0; i < plan->size; i++) {
    Node *node;
    Registration *registration;
    context->node(context, plan->data[i], &node, &registration);
    if (registration->builtin_code == SOFTMAX) taken->data[taken->size++] = plan->data[i];
  }
  int status = context->replace(context, (Registration){.invoke = softmax, .custom_name = "softmax"}, taken, delegate);
  free(taken);
  return status;
}

Delegate *tflite_plugin_create_delegate(char **keys, char **values, size_t count, void (*report)(const char *)) {
  static Delegate delegate = {.prepare = claim};
  for (size_t i = 0; i < count; i++) {
    if (strcmp(keys[i], "gain")) {
      report("the only option is gain");
      return NULL;
    }
    gain = atof(values[i]);
  }
  return &delegate;
}

void tflite_plugin_destroy_delegate(Delegate *delegate) {}
