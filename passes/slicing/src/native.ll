; What the slice calls but never differentiates.

@library = private constant [10 x i8] c"libstdc++\00"

define linkonce_odr void @qopt.stop(ptr %message) noreturn nounwind cold {
  %length = call i64 @strlen(ptr %message)
  call i64 @write(i32 2, ptr %message, i64 %length)
  call void @abort()
  unreachable
}

; Stops unless `function` is part of the C++ library.
define linkonce_odr void @qopt.require_library(ptr %function, ptr %message) nounwind {
  %info = alloca [4 x ptr]
  %known = call i32 @dladdr(ptr %function, ptr %info)
  %is_known = icmp ne i32 %known, 0
  br i1 %is_known, label %compare, label %stop
compare:
  %file = load ptr, ptr %info
  %found = call ptr @strstr(ptr %file, ptr @library)
  %is_library = icmp ne ptr %found, null
  br i1 %is_library, label %done, label %stop
stop:
  call void @qopt.stop(ptr %message)
  unreachable
done:
  ret void
}

; How far `dynamic_cast` moves a pointer, or -1 if it fails.
define linkonce_odr i64 @qopt.cast_offset(ptr %object, ptr %from, ptr %to, i64 %hint) nounwind {
  %result = call ptr @__dynamic_cast(ptr %object, ptr %from, ptr %to, i64 %hint)
  %fails = icmp eq ptr %result, null
  %start = ptrtoint ptr %object to i64
  %end = ptrtoint ptr %result to i64
  %distance = sub i64 %end, %start
  %offset = select i1 %fails, i64 -1, i64 %distance
  ret i64 %offset
}

; base, size, comparison, its context
%sorting = type { ptr, i64, ptr, ptr }

define linkonce_odr i32 @qopt.compare_at(ptr %left, ptr %right, ptr %given) {
  %all = load %sorting, ptr %given
  %base = extractvalue %sorting %all, 0
  %size = extractvalue %sorting %all, 1
  %compare = extractvalue %sorting %all, 2
  %context = extractvalue %sorting %all, 3
  %left.index = load i64, ptr %left
  %right.index = load i64, ptr %right
  %left.offset = mul i64 %left.index, %size
  %right.offset = mul i64 %right.index, %size
  %left.element = getelementptr i8, ptr %base, i64 %left.offset
  %right.element = getelementptr i8, ptr %base, i64 %right.offset
  %order = call i32 %compare(ptr %left.element, ptr %right.element, ptr %context) noinline
  ret i32 %order
}

; Fills `order` with the positions of the elements, as `qsort_r` would arrange them.
define linkonce_odr void @qopt.sort_order(ptr %order, ptr %base, i64 %count, i64 %size, ptr %compare, ptr %context) {
entry:
  %given = alloca %sorting
  %with_base = insertvalue %sorting poison, ptr %base, 0
  %with_size = insertvalue %sorting %with_base, i64 %size, 1
  %with_compare = insertvalue %sorting %with_size, ptr %compare, 2
  %all = insertvalue %sorting %with_compare, ptr %context, 3
  store %sorting %all, ptr %given
  br label %fill
fill:
  %index = phi i64 [ 0, %entry ], [ %next, %fill ]
  %place = getelementptr i64, ptr %order, i64 %index
  store i64 %index, ptr %place
  %next = add i64 %index, 1
  %has_more = icmp slt i64 %next, %count
  br i1 %has_more, label %fill, label %sort
sort:
  call void @qsort_r(ptr %order, i64 %count, i64 8, ptr @qopt.compare_at, ptr %given)
  ret void
}

; The position of what `bsearch` finds, or -1.
define linkonce_odr i64 @qopt.search_index(ptr %key, ptr %base, i64 %count, i64 %size, ptr %compare) {
  %found = call ptr @bsearch(ptr %key, ptr %base, i64 %count, i64 %size, ptr %compare)
  %fails = icmp eq ptr %found, null
  %start = ptrtoint ptr %base to i64
  %end = ptrtoint ptr %found to i64
  %distance = sub i64 %end, %start
  %position = udiv i64 %distance, %size
  %index = select i1 %fails, i64 -1, i64 %position
  ret i64 %index
}

declare void @qsort_r(ptr, i64, i64, ptr, ptr)
declare ptr @bsearch(ptr, ptr, i64, i64, ptr)
declare ptr @__dynamic_cast(ptr, ptr, ptr, i64)
declare void @abort()
declare i32 @dladdr(ptr, ptr)
declare i64 @strlen(ptr)
declare ptr @strstr(ptr, ptr)
declare i64 @write(i32, ptr, i64)
