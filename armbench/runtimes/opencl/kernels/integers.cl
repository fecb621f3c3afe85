// Integers are got and put as floats are. A boolean is a uchar.

#define get_char get_float
#define get_uchar get_float
#define get_short get_float
#define get_ushort get_float
#define get_int get_float
#define get_uint get_float
#define get_long get_float
#define get_ulong get_float

#define put_char put_float
#define put_uchar put_float
#define put_short put_float
#define put_ushort put_float
#define put_int put_float
#define put_uint put_float
#define put_long put_float
#define put_ulong put_float
