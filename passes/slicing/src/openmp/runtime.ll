; The OpenMP runtime of threads that take turns.

define void @__kmpc_push_num_threads(ptr, i32, i32) { ret void }
define void @__kmpc_push_proc_bind(ptr, i32, i32) { ret void }
define void @__kmpc_end_serialized_parallel(ptr, i32) { ret void }
define void @__kmpc_flush(ptr) { ret void }
define void @__kmpc_end_single(ptr, i32) { ret void }
define void @__kmpc_end_master(ptr, i32) { ret void }
define void @__kmpc_end_masked(ptr, i32) { ret void }
define void @__kmpc_end_reduce(ptr, i32, ptr) { ret void }
define void @__kmpc_end_reduce_nowait(ptr, i32, ptr) { ret void }
define void @__kmpc_for_static_fini(ptr, i32) { ret void }
define void @__kmpc_dispatch_deinit(ptr, i32) { ret void }
define void @__kmpc_dispatch_fini_4(ptr, i32) { ret void }
define void @__kmpc_dispatch_fini_4u(ptr, i32) { ret void }
define void @__kmpc_dispatch_fini_8(ptr, i32) { ret void }
define void @__kmpc_dispatch_fini_8u(ptr, i32) { ret void }
define void @__kmpc_copyprivate(ptr, i32, i64, ptr, ptr, i32) { ret void }
define void @__kmpc_taskgroup(ptr, i32) { ret void }
define void @__kmpc_end_taskgroup(ptr, i32) { ret void }
define void @__kmpc_omp_task_begin_if0(ptr, i32, ptr) { ret void }
define void @__kmpc_omp_taskwait_deps_51(ptr, i32, i32, ptr, i32, ptr, i32) { ret void }
define i32 @__kmpc_omp_taskwait(ptr, i32) { ret i32 0 }
define i32 @__kmpc_omp_taskyield(ptr, i32, i32) { ret i32 0 }
define i32 @__kmpc_global_thread_num(ptr) { ret i32 0 }
define i32 @__kmpc_reduce(ptr, i32, i32, i64, ptr, ptr, ptr) { ret i32 1 }
define i32 @__kmpc_reduce_nowait(ptr, i32, i32, i64, ptr, ptr, ptr) { ret i32 1 }

define void @__kmpc_critical(ptr, i32, ptr) { call void @qopt.omp.begin_exclusive() ret void }
define void @__kmpc_critical_with_hint(ptr, i32, ptr, i32) { call void @qopt.omp.begin_exclusive() ret void }
define void @__kmpc_end_critical(ptr, i32, ptr) { call void @qopt.omp.end_exclusive() ret void }
define void @__kmpc_ordered(ptr, i32) { call void @qopt.omp.begin_exclusive() ret void }
define void @__kmpc_end_ordered(ptr, i32) { call void @qopt.omp.end_exclusive() ret void }

; The markers. Only those of an exclusive section keep accesses from moving past them.
declare i32 @qopt.omp.begin_region() #0
declare void @qopt.omp.end_region(i32) #0
declare i32 @qopt.omp.begin_loop(i1) #0
declare void @qopt.omp.end_iteration(i32) #0
declare void @qopt.omp.begin_exclusive() #1
declare void @qopt.omp.end_exclusive() #1
attributes #0 = { noduplicate nomerge nounwind willreturn memory(inaccessiblemem: readwrite) "enzyme_inactive" }
attributes #1 = { noduplicate nomerge nounwind willreturn "enzyme_inactive" }

define i32 @qopt.omp.team_size() {
  %size = call i32 @omp_get_max_threads()
  ret i32 %size
}

; Where a member's block of `count` iterations starts.
define i64 @qopt.omp.start(i64 %count, i32 %number, i32 %size) {
  %wide_number = zext i32 %number to i64
  %wide_size = zext i32 %size to i64
  %each = udiv i64 %count, %wide_size
  %left = urem i64 %count, %wide_size
  %even = mul nuw nsw i64 %each, %wide_number
  %extra = call i64 @llvm.umin.i64(i64 %left, i64 %wide_number)
  %start = add nuw nsw i64 %even, %extra
  ret i64 %start
}

define void @qopt.omp.narrow_64(i32 %number, i32 %size, ptr %is_last, ptr %lower, ptr %upper) {
  %greatest = load i64, ptr %upper
  %count = add i64 %greatest, 1
  %next = add nuw nsw i32 %number, 1
  %start = call i64 @qopt.omp.start(i64 %count, i32 %number, i32 %size)
  %end = call i64 @qopt.omp.start(i64 %count, i32 %next, i32 %size)
  %last = sub i64 %end, 1
  %reaches_end = icmp eq i64 %end, %count
  %has_any = icmp ne i64 %start, %end
  %has_last = and i1 %reaches_end, %has_any
  %flag = zext i1 %has_last to i32
  store i32 %flag, ptr %is_last
  store i64 %start, ptr %lower
  store i64 %last, ptr %upper
  ret void
}

define void @qopt.omp.narrow_32(i32 %number, i32 %size, ptr %is_last, ptr %lower, ptr %upper) {
  %wide_lower = alloca i64
  %wide_upper = alloca i64
  %greatest = load i32, ptr %upper
  %wide_greatest = zext i32 %greatest to i64
  store i64 %wide_greatest, ptr %wide_upper
  call void @qopt.omp.narrow_64(i32 %number, i32 %size, ptr %is_last, ptr %wide_lower, ptr %wide_upper)
  %start = load i32, ptr %wide_lower
  %last = load i32, ptr %wide_upper
  store i32 %start, ptr %lower
  store i32 %last, ptr %upper
  ret void
}

; A task begins with the address of its shared part.
define ptr @qopt.omp.new_task(i64 %size, i64 %shared_size) {
  %task = call ptr @malloc(i64 %size)
  %shared = call ptr @malloc(i64 %shared_size)
  store ptr %shared, ptr %task
  ret ptr %task
}

define void @qopt.omp.free_task(ptr %task) {
  %shared = load ptr, ptr %task
  call void @free(ptr %shared)
  call void @free(ptr %task)
  ret void
}

; The templates of `team.rs`, and their placeholders.
declare ptr @qopt.omp.run(i32, i32)
declare void @qopt.omp.resume(ptr)

define void @qopt.omp.team(i32 %size) {
entry:
  %loop = call i32 @qopt.omp.begin_loop(i1 false)
  br label %member
member:
  %number = phi i32 [ 0, %entry ], [ %next, %member ]
  call ptr @qopt.omp.run(i32 %number, i32 %size)
  call void @qopt.omp.end_iteration(i32 %loop)
  %next = add nuw nsw i32 %number, 1
  %has_more = icmp slt i32 %next, %size
  br i1 %has_more, label %member, label %done
done:
  ret void
}

define ptr @qopt.omp.coroutine(i32 %number, i32 %size) {
entry:
  %id = call token @llvm.coro.id(i32 16, ptr null, ptr null, ptr null)
  %bytes = call i64 @llvm.coro.size.i64()
  %memory = call ptr @aligned_alloc(i64 64, i64 %bytes)
  %frame = call ptr @llvm.coro.begin(token %id, ptr %memory)
  call ptr @qopt.omp.run(i32 %number, i32 %size)
  br label %end
end:
  call i8 @llvm.coro.suspend(token none, i1 true)
  br label %pause
pause:
  call void @llvm.coro.end(ptr %frame, i1 false, token none)
  ret ptr %frame
}

; All members meet the same barriers, so they end in the same round.
define void @qopt.omp.team_with_barriers(i32 %size) {
entry:
  %count = zext i32 %size to i64
  %frames = call ptr @calloc(i64 %count, i64 8)
  br label %start
start:
  %number = phi i32 [ 0, %entry ], [ %next_number, %start ]
  %new = call ptr @qopt.omp.run(i32 %number, i32 %size)
  %new_place = getelementptr inbounds ptr, ptr %frames, i32 %number
  store ptr %new, ptr %new_place
  %next_number = add nuw nsw i32 %number, 1
  %starts_more = icmp slt i32 %next_number, %size
  br i1 %starts_more, label %start, label %round
round:
  %first = load ptr, ptr %frames
  %continuation = load ptr, ptr %first
  %has_ended = icmp eq ptr %continuation, null
  br label %turn
turn:
  %index = phi i32 [ 0, %round ], [ %next_index, %turned ]
  %place = getelementptr inbounds ptr, ptr %frames, i32 %index
  %frame = load ptr, ptr %place
  br i1 %has_ended, label %release, label %resume
release:
  call void @free(ptr %frame)
  br label %turned
resume:
  call void @qopt.omp.resume(ptr %frame)
  br label %turned
turned:
  %next_index = add nuw nsw i32 %index, 1
  %has_more = icmp slt i32 %next_index, %size
  br i1 %has_more, label %turn, label %between
between:
  br i1 %has_ended, label %done, label %round
done:
  call void @free(ptr %frames)
  ret void
}

; The linker drops a declaration that nothing uses.
define void @qopt.omp.empty_region() {
  %region = call i32 @qopt.omp.begin_region()
  call void @qopt.omp.end_region(i32 %region)
  ret void
}

declare i32 @omp_get_max_threads() nounwind
declare ptr @aligned_alloc(i64, i64) nounwind
declare ptr @calloc(i64, i64) nounwind
declare ptr @malloc(i64) nounwind
declare void @free(ptr) nounwind
