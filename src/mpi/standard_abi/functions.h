// The functions that the core calls by name. They are apart from mpi.h, so that they can be
// declared again after a real one, where any difference is an error.
#pragma once

using MPI_User_function = void(void*, void*, int*, MPI_Datatype*);
using MPI_Grequest_query_function = int(void*, MPI_Status*);
using MPI_Grequest_free_function = int(void*);
using MPI_Grequest_cancel_function = int(void*, int);
using MPI_Comm_copy_attr_function = int(MPI_Comm, int, void*, void*, void*, int*);
using MPI_Comm_delete_attr_function = int(MPI_Comm, int, void*, void*);
using MPI_Type_copy_attr_function = int(MPI_Datatype, int, void*, void*, void*, int*);
using MPI_Type_delete_attr_function = int(MPI_Datatype, int, void*, void*);

#pragma GCC visibility push(default)
extern "C" {
int PMPI_Abort(MPI_Comm, int);
int PMPI_Cart_shift(MPI_Comm, int, int, int*, int*);
int PMPI_Cartdim_get(MPI_Comm, int*);
int PMPI_Comm_call_errhandler(MPI_Comm, int);
int PMPI_Comm_create_keyval(MPI_Comm_copy_attr_function*, MPI_Comm_delete_attr_function*, int*,
                            void*);
int PMPI_Comm_delete_attr(MPI_Comm, int);
int PMPI_Comm_free_keyval(int*);
int PMPI_Comm_get_attr(MPI_Comm, int, void*, int*);
int PMPI_Comm_get_name(MPI_Comm, char*, int*);
int PMPI_Comm_group(MPI_Comm, MPI_Group*);
int PMPI_Comm_rank(MPI_Comm, int*);
int PMPI_Comm_remote_size(MPI_Comm, int*);
int PMPI_Comm_set_attr(MPI_Comm, int, void*);
int PMPI_Comm_get_errhandler(MPI_Comm, MPI_Errhandler*);
int PMPI_Comm_set_errhandler(MPI_Comm, MPI_Errhandler);
int PMPI_Comm_size(MPI_Comm, int*);
int PMPI_Comm_test_inter(MPI_Comm, int*);
int PMPI_Dist_graph_neighbors(MPI_Comm, int, int*, int*, int, int*, int*);
int PMPI_Dist_graph_neighbors_count(MPI_Comm, int*, int*, int*);
int PMPI_Error_class(int, int*);
int PMPI_Error_string(int, char*, int*);
int PMPI_Errhandler_free(MPI_Errhandler*);
int PMPI_File_call_errhandler(MPI_File, int);
int PMPI_File_get_atomicity(MPI_File, int*);
int PMPI_File_get_view(MPI_File, MPI_Offset*, MPI_Datatype*, MPI_Datatype*, char*);
int PMPI_Finalized(int*);
int PMPI_Get_count(const MPI_Status*, MPI_Datatype, int*);
int PMPI_Get_elements_x(const MPI_Status*, MPI_Datatype, MPI_Count*);
int PMPI_Graph_neighbors(MPI_Comm, int, int, int*);
int PMPI_Graph_neighbors_count(MPI_Comm, int, int*);
int PMPI_Grequest_complete(MPI_Request);
int PMPI_Grequest_start(MPI_Grequest_query_function*, MPI_Grequest_free_function*,
                        MPI_Grequest_cancel_function*, void*, MPI_Request*);
int PMPI_Group_free(MPI_Group*);
int PMPI_Group_incl(MPI_Group, int, const int*, MPI_Group*);
int PMPI_Group_size(MPI_Group, int*);
int PMPI_Group_translate_ranks(MPI_Group, int, const int*, MPI_Group, int*);
int PMPI_Ibarrier(MPI_Comm, MPI_Request*);
int PMPI_Info_create(MPI_Info*);
int PMPI_Info_delete(MPI_Info, const char*);
int PMPI_Info_dup(MPI_Info, MPI_Info*);
int PMPI_Info_free(MPI_Info*);
int PMPI_Info_get(MPI_Info, const char*, int, char*, int*);
int PMPI_Info_get_nkeys(MPI_Info, int*);
int PMPI_Info_get_nthkey(MPI_Info, int, char*);
int PMPI_Info_set(MPI_Info, const char*, const char*);
int PMPI_Initialized(int*);
int PMPI_Op_create(MPI_User_function*, int, MPI_Op*);
int PMPI_Op_free(MPI_Op*);
int PMPI_Pack_external_size(const char*, int, MPI_Datatype, MPI_Aint*);
int PMPI_Query_thread(int*);
int PMPI_Status_set_elements_x(MPI_Status*, MPI_Datatype, MPI_Count);
int PMPI_Test_cancelled(const MPI_Status*, int*);
int PMPI_Topo_test(MPI_Comm, int*);
int PMPI_Type_commit(MPI_Datatype*);
int PMPI_Type_contiguous(int, MPI_Datatype, MPI_Datatype*);
int PMPI_Type_create_hvector(int, int, MPI_Aint, MPI_Datatype, MPI_Datatype*);
int PMPI_Type_create_keyval(MPI_Type_copy_attr_function*, MPI_Type_delete_attr_function*, int*,
                            void*);
int PMPI_Type_create_resized(MPI_Datatype, MPI_Aint, MPI_Aint, MPI_Datatype*);
int PMPI_Type_create_struct(int, const int*, const MPI_Aint*, const MPI_Datatype*, MPI_Datatype*);
int PMPI_Type_get_attr(MPI_Datatype, int, void*, int*);
int PMPI_Type_get_contents(MPI_Datatype, int, int, int, int*, MPI_Aint*, MPI_Datatype*);
int PMPI_Type_get_contents_c(MPI_Datatype, MPI_Count, MPI_Count, MPI_Count, MPI_Count, int*,
                             MPI_Aint*, MPI_Count*, MPI_Datatype*);
int PMPI_Type_get_envelope(MPI_Datatype, int*, int*, int*, int*);
int PMPI_Type_get_envelope_c(MPI_Datatype, MPI_Count*, MPI_Count*, MPI_Count*, MPI_Count*, int*);
int PMPI_Type_get_extent(MPI_Datatype, MPI_Aint*, MPI_Aint*);
int PMPI_Type_get_name(MPI_Datatype, char*, int*);
int PMPI_Type_get_true_extent(MPI_Datatype, MPI_Aint*, MPI_Aint*);
int PMPI_Type_set_attr(MPI_Datatype, int, void*);
int PMPI_Type_set_name(MPI_Datatype, const char*);
int PMPI_Type_size(MPI_Datatype, int*);
int PMPI_Type_size_x(MPI_Datatype, MPI_Count*);
int PMPI_Win_call_errhandler(MPI_Win, int);
int PMPI_Win_set_errhandler(MPI_Win, MPI_Errhandler);
}
#pragma GCC visibility pop
