; Library functions whose effect on pointers the slice must see.

; The result is in the same object as the argument, so it has a shadow.
define linkonce_odr ptr @__dynamic_cast(ptr %object, ptr %from, ptr %to, i64 %hint) {
  %offset = call i64 @qopt.cast_offset(ptr %object, ptr %from, ptr %to, i64 %hint)
  %fails = icmp eq i64 %offset, -1
  %moved = getelementptr i8, ptr %object, i64 %offset
  %result = select i1 %fails, ptr null, ptr %moved
  ret ptr %result
}

declare i64 @qopt.cast_offset(ptr, ptr, ptr, i64) nounwind willreturn memory(read) "enzyme_inactive"

; The library sorts positions, and the elements move here.
define linkonce_odr void @qsort(ptr %base, i64 %count, i64 %size, ptr %compare) alwaysinline {
  call void @qsort_r(ptr %base, i64 %count, i64 %size, ptr %compare, ptr null)
  ret void
}

define linkonce_odr void @qsort_r(ptr %base, i64 %count, i64 %size, ptr %compare, ptr %context) alwaysinline {
entry:
  %is_short = icmp slt i64 %count, 2
  br i1 %is_short, label %done, label %sort
sort:
  %bytes = mul i64 %count, %size
  %old = call ptr @malloc(i64 %bytes)
  %order = call ptr @calloc(i64 %count, i64 8)
  call void @qopt.sort_order(ptr %order, ptr %base, i64 %count, i64 %size, ptr %compare, ptr %context)
  call void @llvm.memcpy.p0.p0.i64(ptr %old, ptr %base, i64 %bytes, i1 false)
  br label %move
move:
  %index = phi i64 [ 0, %sort ], [ %next, %move ]
  %entry.place = getelementptr inbounds i64, ptr %order, i64 %index
  %source = load i64, ptr %entry.place
  %from.offset = mul nsw i64 %source, %size
  %to.offset = mul nsw i64 %index, %size
  %from = getelementptr inbounds i8, ptr %old, i64 %from.offset
  %to = getelementptr inbounds i8, ptr %base, i64 %to.offset
  call void @llvm.memcpy.p0.p0.i64(ptr %to, ptr %from, i64 %size, i1 false)
  %next = add nuw nsw i64 %index, 1
  %has_more = icmp slt i64 %next, %count
  br i1 %has_more, label %move, label %free
free:
  call void @free(ptr %order)
  call void @free(ptr %old)
  br label %done
done:
  ret void
}

define linkonce_odr ptr @bsearch(ptr %key, ptr %base, i64 %count, i64 %size, ptr %compare) alwaysinline {
  %index = call i64 @qopt.search_index(ptr %key, ptr %base, i64 %count, i64 %size, ptr %compare)
  %fails = icmp eq i64 %index, -1
  %offset = mul i64 %index, %size
  %found = getelementptr i8, ptr %base, i64 %offset
  %result = select i1 %fails, ptr null, ptr %found
  ret ptr %result
}

; Where a variadic function finds its arguments once `variadics.rs` has put them all in memory.
define linkonce_odr void @qopt.start_arguments(ptr %list, ptr %arguments) alwaysinline {
  %floats = getelementptr i8, ptr %list, i64 4
  %memory = getelementptr i8, ptr %list, i64 8
  %registers = getelementptr i8, ptr %list, i64 16
  store i32 48, ptr %list
  store i32 176, ptr %floats
  store ptr %arguments, ptr %memory
  store ptr null, ptr %registers
  ret void
}

define linkonce_odr void @qopt.copy_arguments(ptr %to, ptr %from) alwaysinline {
  call void @llvm.memcpy.p0.p0.i64(ptr %to, ptr %from, i64 24, i1 false)
  ret void
}

declare void @qopt.sort_order(ptr, ptr, i64, i64, ptr, ptr) nounwind "enzyme_inactive"
declare i64 @qopt.search_index(ptr, ptr, i64, i64, ptr) nounwind "enzyme_inactive"
declare ptr @calloc(i64, i64) nounwind
declare ptr @malloc(i64) nounwind
declare void @free(ptr) nounwind

; `std::exception_ptr(void *)`, which `std::make_exception_ptr` calls.
define linkonce_odr void @_ZNSt15__exception_ptr13exception_ptrC1EPv(ptr %holder, ptr %object) {
  store ptr %object, ptr %holder
  call void @_ZNSt15__exception_ptr13exception_ptr9_M_addrefEv(ptr %holder)
  ret void
}

declare void @_ZNSt15__exception_ptr13exception_ptr9_M_addrefEv(ptr) nounwind
