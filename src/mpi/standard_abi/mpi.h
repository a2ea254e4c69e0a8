// What the core uses of MPI 5's standard ABI, so that it can be built where no MPI has that.
// scripts/check-abi compares it with a real header.
#pragma once

#include <cstdint>

#define MPI_VERSION 5

using MPI_Aint = intptr_t;
using MPI_Offset = int64_t;
using MPI_Count = int64_t;

struct MPI_Status {
  int MPI_SOURCE;
  int MPI_TAG;
  int MPI_ERROR;
  int internal[5];
};

using MPI_Op = struct MPI_ABI_Op*;
#define MPI_OP_NULL reinterpret_cast<MPI_Op>(0x20)
#define MPI_SUM reinterpret_cast<MPI_Op>(0x21)
#define MPI_MIN reinterpret_cast<MPI_Op>(0x22)
#define MPI_MAX reinterpret_cast<MPI_Op>(0x23)
#define MPI_PROD reinterpret_cast<MPI_Op>(0x24)
#define MPI_BAND reinterpret_cast<MPI_Op>(0x28)
#define MPI_BOR reinterpret_cast<MPI_Op>(0x29)
#define MPI_BXOR reinterpret_cast<MPI_Op>(0x2a)
#define MPI_LAND reinterpret_cast<MPI_Op>(0x30)
#define MPI_LOR reinterpret_cast<MPI_Op>(0x31)
#define MPI_LXOR reinterpret_cast<MPI_Op>(0x32)
#define MPI_MINLOC reinterpret_cast<MPI_Op>(0x38)
#define MPI_MAXLOC reinterpret_cast<MPI_Op>(0x39)
#define MPI_REPLACE reinterpret_cast<MPI_Op>(0x3c)
#define MPI_NO_OP reinterpret_cast<MPI_Op>(0x3d)

using MPI_Comm = struct MPI_ABI_Comm*;
#define MPI_COMM_NULL reinterpret_cast<MPI_Comm>(0x100)
#define MPI_COMM_WORLD reinterpret_cast<MPI_Comm>(0x101)
#define MPI_COMM_SELF reinterpret_cast<MPI_Comm>(0x102)

using MPI_Group = struct MPI_ABI_Group*;
#define MPI_GROUP_NULL reinterpret_cast<MPI_Group>(0x108)

using MPI_Win = struct MPI_ABI_Win*;
#define MPI_WIN_NULL reinterpret_cast<MPI_Win>(0x110)

using MPI_File = struct MPI_ABI_File*;
#define MPI_FILE_NULL reinterpret_cast<MPI_File>(0x118)

using MPI_Message = struct MPI_ABI_Message*;

using MPI_Info = struct MPI_ABI_Info*;
#define MPI_INFO_NULL reinterpret_cast<MPI_Info>(0x130)

using MPI_Errhandler = struct MPI_ABI_Errhandler*;
#define MPI_ERRORS_RETURN reinterpret_cast<MPI_Errhandler>(0x143)

using MPI_Request = struct MPI_ABI_Request*;
#define MPI_REQUEST_NULL reinterpret_cast<MPI_Request>(0x180)

using MPI_Datatype = struct MPI_ABI_Datatype*;
#define MPI_DATATYPE_NULL reinterpret_cast<MPI_Datatype>(0x200)
#define MPI_AINT reinterpret_cast<MPI_Datatype>(0x201)
#define MPI_COUNT reinterpret_cast<MPI_Datatype>(0x202)
#define MPI_OFFSET reinterpret_cast<MPI_Datatype>(0x203)
#define MPI_PACKED reinterpret_cast<MPI_Datatype>(0x207)
#define MPI_SHORT reinterpret_cast<MPI_Datatype>(0x208)
#define MPI_INT reinterpret_cast<MPI_Datatype>(0x209)
#define MPI_LONG reinterpret_cast<MPI_Datatype>(0x20a)
#define MPI_LONG_LONG reinterpret_cast<MPI_Datatype>(0x20b)
#define MPI_UNSIGNED_SHORT reinterpret_cast<MPI_Datatype>(0x20c)
#define MPI_UNSIGNED reinterpret_cast<MPI_Datatype>(0x20d)
#define MPI_UNSIGNED_LONG reinterpret_cast<MPI_Datatype>(0x20e)
#define MPI_UNSIGNED_LONG_LONG reinterpret_cast<MPI_Datatype>(0x20f)
#define MPI_FLOAT reinterpret_cast<MPI_Datatype>(0x210)
#define MPI_C_FLOAT_COMPLEX reinterpret_cast<MPI_Datatype>(0x212)
#define MPI_CXX_FLOAT_COMPLEX reinterpret_cast<MPI_Datatype>(0x213)
#define MPI_DOUBLE reinterpret_cast<MPI_Datatype>(0x214)
#define MPI_C_DOUBLE_COMPLEX reinterpret_cast<MPI_Datatype>(0x216)
#define MPI_CXX_DOUBLE_COMPLEX reinterpret_cast<MPI_Datatype>(0x217)
#define MPI_LOGICAL reinterpret_cast<MPI_Datatype>(0x218)
#define MPI_INTEGER reinterpret_cast<MPI_Datatype>(0x219)
#define MPI_REAL reinterpret_cast<MPI_Datatype>(0x21a)
#define MPI_COMPLEX reinterpret_cast<MPI_Datatype>(0x21b)
#define MPI_DOUBLE_PRECISION reinterpret_cast<MPI_Datatype>(0x21c)
#define MPI_DOUBLE_COMPLEX reinterpret_cast<MPI_Datatype>(0x21d)
#define MPI_FLOAT_INT reinterpret_cast<MPI_Datatype>(0x228)
#define MPI_DOUBLE_INT reinterpret_cast<MPI_Datatype>(0x229)
#define MPI_LONG_INT reinterpret_cast<MPI_Datatype>(0x22a)
#define MPI_2INT reinterpret_cast<MPI_Datatype>(0x22b)
#define MPI_SHORT_INT reinterpret_cast<MPI_Datatype>(0x22c)
#define MPI_2REAL reinterpret_cast<MPI_Datatype>(0x230)
#define MPI_2DOUBLE_PRECISION reinterpret_cast<MPI_Datatype>(0x231)
#define MPI_2INTEGER reinterpret_cast<MPI_Datatype>(0x232)
#define MPI_C_BOOL reinterpret_cast<MPI_Datatype>(0x238)
#define MPI_CXX_BOOL reinterpret_cast<MPI_Datatype>(0x239)
#define MPI_INT8_T reinterpret_cast<MPI_Datatype>(0x240)
#define MPI_UINT8_T reinterpret_cast<MPI_Datatype>(0x241)
#define MPI_CHAR reinterpret_cast<MPI_Datatype>(0x243)
#define MPI_SIGNED_CHAR reinterpret_cast<MPI_Datatype>(0x244)
#define MPI_UNSIGNED_CHAR reinterpret_cast<MPI_Datatype>(0x245)
#define MPI_BYTE reinterpret_cast<MPI_Datatype>(0x247)
#define MPI_INT16_T reinterpret_cast<MPI_Datatype>(0x248)
#define MPI_UINT16_T reinterpret_cast<MPI_Datatype>(0x249)
#define MPI_INT32_T reinterpret_cast<MPI_Datatype>(0x250)
#define MPI_UINT32_T reinterpret_cast<MPI_Datatype>(0x251)
#define MPI_INT64_T reinterpret_cast<MPI_Datatype>(0x258)
#define MPI_UINT64_T reinterpret_cast<MPI_Datatype>(0x259)
#define MPI_LOGICAL1 reinterpret_cast<MPI_Datatype>(0x2c0)
#define MPI_INTEGER1 reinterpret_cast<MPI_Datatype>(0x2c1)
#define MPI_LOGICAL2 reinterpret_cast<MPI_Datatype>(0x2c8)
#define MPI_INTEGER2 reinterpret_cast<MPI_Datatype>(0x2c9)
#define MPI_LOGICAL4 reinterpret_cast<MPI_Datatype>(0x2d0)
#define MPI_INTEGER4 reinterpret_cast<MPI_Datatype>(0x2d1)
#define MPI_REAL4 reinterpret_cast<MPI_Datatype>(0x2d2)
#define MPI_LOGICAL8 reinterpret_cast<MPI_Datatype>(0x2d8)
#define MPI_INTEGER8 reinterpret_cast<MPI_Datatype>(0x2d9)
#define MPI_REAL8 reinterpret_cast<MPI_Datatype>(0x2da)
#define MPI_COMPLEX8 reinterpret_cast<MPI_Datatype>(0x2db)
#define MPI_COMPLEX16 reinterpret_cast<MPI_Datatype>(0x2e3)

#define MPI_SUCCESS 0
#define MPI_ERR_BUFFER 1
#define MPI_ERR_COUNT 2
#define MPI_ERR_TYPE 3
#define MPI_ERR_TAG 4
#define MPI_ERR_COMM 5
#define MPI_ERR_RANK 6
#define MPI_ERR_REQUEST 7
#define MPI_ERR_GROUP 9
#define MPI_ERR_OP 10
#define MPI_ERR_DIMS 12
#define MPI_ERR_ARG 13
#define MPI_ERR_UNKNOWN 14
#define MPI_ERR_TRUNCATE 15
#define MPI_ERR_OTHER 16
#define MPI_ERR_PENDING 18
#define MPI_ERR_IN_STATUS 19
#define MPI_ERR_INFO_VALUE 33
#define MPI_ERR_LOCKTYPE 37
#define MPI_ERR_NO_MEM 39
#define MPI_ERR_RMA_ATTACH 46
#define MPI_ERR_RMA_RANGE 48
#define MPI_ERR_RMA_SYNC 50
#define MPI_ERR_UNSUPPORTED_OPERATION 55
#define MPI_ANY_SOURCE (-1)
#define MPI_ANY_TAG (-2)
#define MPI_PROC_NULL (-3)
#define MPI_ROOT (-4)
#define MPI_UNDEFINED (-32766)
#define MPI_THREAD_SINGLE 0
#define MPI_THREAD_MULTIPLE 4096
#define MPI_ORDER_C 12
#define MPI_DISTRIBUTE_NONE 16
#define MPI_DISTRIBUTE_CYCLIC 18
#define MPI_DISTRIBUTE_DFLT_DARG 19
#define MPI_COMBINER_NAMED 101
#define MPI_COMBINER_DUP 102
#define MPI_COMBINER_CONTIGUOUS 103
#define MPI_COMBINER_VECTOR 104
#define MPI_COMBINER_HVECTOR 105
#define MPI_COMBINER_INDEXED 106
#define MPI_COMBINER_HINDEXED 107
#define MPI_COMBINER_INDEXED_BLOCK 108
#define MPI_COMBINER_HINDEXED_BLOCK 109
#define MPI_COMBINER_STRUCT 110
#define MPI_COMBINER_SUBARRAY 111
#define MPI_COMBINER_DARRAY 112
#define MPI_COMBINER_F90_REAL 113
#define MPI_COMBINER_F90_COMPLEX 114
#define MPI_COMBINER_F90_INTEGER 115
#define MPI_COMBINER_RESIZED 116
#define MPI_CART 211
#define MPI_GRAPH 212
#define MPI_DIST_GRAPH 213
#define MPI_COMM_TYPE_SHARED 221
#define MPI_LOCK_EXCLUSIVE 301
#define MPI_LOCK_SHARED 302
#define MPI_WIN_SEPARATE 322
#define MPI_MODE_NOCHECK 1024
#define MPI_MODE_NOSUCCEED 16384
#define MPI_KEYVAL_INVALID 0
#define MPI_TAG_UB 501
#define MPI_WIN_BASE 601
#define MPI_WIN_SIZE 603
#define MPI_WIN_MODEL 605
#define MPI_MAX_DATAREP_STRING 128
#define MPI_MAX_ERROR_STRING 512
#define MPI_MAX_INFO_KEY 256
#define MPI_MAX_INFO_VAL 1024
#define MPI_MAX_OBJECT_NAME 128

#define MPI_BOTTOM static_cast<void*>(nullptr)
#define MPI_IN_PLACE reinterpret_cast<void*>(1)
#define MPI_STATUS_IGNORE static_cast<MPI_Status*>(nullptr)
#define MPI_STATUSES_IGNORE static_cast<MPI_Status*>(nullptr)
#define MPI_COMM_NULL_COPY_FN static_cast<MPI_Comm_copy_attr_function*>(nullptr)
#define MPI_TYPE_NULL_COPY_FN static_cast<MPI_Type_copy_attr_function*>(nullptr)

#include "mpi/standard_abi/functions.h"
