/* A strategy so small that a thousand versions of it compile in seconds. */
#include "../../../wasm-sdk/c/poolgate.h"

int32_t pg_pick(pg_call *call) { return pg_random_below(call, call->node_count); }
