; Unwinding as data. These functions join the slice, and mostly dissolve when they are inlined.

; status (0 none, 1 exception, 2 jump), exception in flight, innermost caught exception,
; tokens issued, and of the jump in progress its token, buffer and value; exceptions not yet caught
%state = type { i32, ptr, ptr, i64, i64, ptr, i32, i32 }

; object, type, destructor, the object as its handler sees it, next caught exception, active handlers,
; whether it is in flight, whether the C++ library owns the object
%record = type { ptr, ptr, ptr, ptr, ptr, i32, i32, i32 }

define void @qopt.unwind.start(ptr %s) alwaysinline {
  store i32 0, ptr %s
  %caught = getelementptr %state, ptr %s, i32 0, i32 2
  store ptr null, ptr %caught
  %uncaught = getelementptr %state, ptr %s, i32 0, i32 7
  store i32 0, ptr %uncaught
  %issued = getelementptr %state, ptr %s, i32 0, i32 3
  ; Far from any value that a real setjmp leaves at the start of a buffer.
  store i64 8173874878612668416, ptr %issued
  ret void
}

define i1 @qopt.unwind.is_thrown(ptr %s) alwaysinline {
  %status = load i32, ptr %s
  %yes = icmp eq i32 %status, 1
  ret i1 %yes
}

define i1 @qopt.unwind.is_jump(ptr %s) alwaysinline {
  %status = load i32, ptr %s
  %yes = icmp eq i32 %status, 2
  ret i1 %yes
}

; Cleanups make calls of their own, so the status rests while they run.
define ptr @qopt.unwind.land(ptr %s) alwaysinline {
  store i32 0, ptr %s
  %thrown = getelementptr %state, ptr %s, i32 0, i32 1
  %exception = load ptr, ptr %thrown
  ret ptr %exception
}

define void @qopt.unwind.resume(ptr %s, ptr %exception) alwaysinline {
  store i32 1, ptr %s
  %thrown = getelementptr %state, ptr %s, i32 0, i32 1
  store ptr %exception, ptr %thrown
  ret void
}

; setjmp and longjmp

define i64 @qopt.jump.set(ptr %s, ptr %buffer, i32 %saves_mask) alwaysinline {
  %issued = getelementptr %state, ptr %s, i32 0, i32 3
  %last = load i64, ptr %issued
  %token = add i64 %last, 1
  store i64 %token, ptr %issued
  store i64 %token, ptr %buffer
  %plain = icmp eq i32 %saves_mask, 0
  br i1 %plain, label %done, label %save
save:
  call void @qopt.native.save_mask(ptr %buffer)
  br label %done
done:
  ret i64 %token
}

define void @qopt.jump.start(ptr %s, ptr %buffer, i32 %given) alwaysinline {
  store i32 2, ptr %s
  %token = load i64, ptr %buffer
  %token.field = getelementptr %state, ptr %s, i32 0, i32 4
  store i64 %token, ptr %token.field
  %buffer.field = getelementptr %state, ptr %s, i32 0, i32 5
  store ptr %buffer, ptr %buffer.field
  %is_zero = icmp eq i32 %given, 0
  %value = select i1 %is_zero, i32 1, i32 %given
  %value.field = getelementptr %state, ptr %s, i32 0, i32 6
  store i32 %value, ptr %value.field
  ret void
}

define i1 @qopt.jump.is_for(ptr %s, i64 %own) alwaysinline {
  %token.field = getelementptr %state, ptr %s, i32 0, i32 4
  %token = load i64, ptr %token.field
  %same = icmp eq i64 %token, %own
  %is_set = icmp ne i64 %own, 0
  %yes = and i1 %same, %is_set
  ret i1 %yes
}

define i32 @qopt.jump.land(ptr %s, ptr %buffer, i32 %saves_mask) alwaysinline {
  store i32 0, ptr %s
  %plain = icmp eq i32 %saves_mask, 0
  br i1 %plain, label %done, label %restore
restore:
  call void @qopt.native.restore_mask(ptr %buffer)
  br label %done
done:
  %value.field = getelementptr %state, ptr %s, i32 0, i32 6
  %value = load i32, ptr %value.field
  ret i32 %value
}

define void @qopt.jump.escape(ptr %s) alwaysinline {
  %buffer.field = getelementptr %state, ptr %s, i32 0, i32 5
  %buffer = load ptr, ptr %buffer.field
  %value.field = getelementptr %state, ptr %s, i32 0, i32 6
  %value = load i32, ptr %value.field
  call void @qopt.native.jump(ptr %buffer, i32 %value)
  unreachable
}

; Exceptions that have no types to match

define void @qopt.opaque.poll(ptr %s) alwaysinline {
  %exception = call ptr @qopt.native.take()
  %none = icmp eq ptr %exception, null
  br i1 %none, label %done, label %thrown
thrown:
  call void @qopt.unwind.resume(ptr %s, ptr %exception)
  br label %done
done:
  ret void
}

define void @qopt.opaque.escape(ptr %s) alwaysinline {
  %exception = call ptr @qopt.unwind.land(ptr %s)
  call void @qopt.native.raise(ptr %exception)
  unreachable
}

; C++ exceptions

define void @qopt.cpp.start(ptr %s, ptr %object, ptr %type, ptr %destructor, i32 %is_held) alwaysinline {
  %r = call ptr @malloc(i64 56)
  store ptr %object, ptr %r
  %type.field = getelementptr %record, ptr %r, i32 0, i32 1
  store ptr %type, ptr %type.field
  %destructor.field = getelementptr %record, ptr %r, i32 0, i32 2
  store ptr %destructor, ptr %destructor.field
  %seen.field = getelementptr %record, ptr %r, i32 0, i32 3
  store ptr %object, ptr %seen.field
  %handlers.field = getelementptr %record, ptr %r, i32 0, i32 5
  store i32 0, ptr %handlers.field
  %held.field = getelementptr %record, ptr %r, i32 0, i32 7
  store i32 %is_held, ptr %held.field
  call i32 @qopt.cpp.count(ptr %s, i32 1)
  call void @qopt.unwind.resume(ptr %s, ptr %r)
  ret void
}

define i32 @qopt.cpp.count(ptr %s, i32 %change) alwaysinline {
  %uncaught = getelementptr %state, ptr %s, i32 0, i32 7
  %old = load i32, ptr %uncaught
  %new = add i32 %old, %change
  store i32 %new, ptr %uncaught
  ret i32 %new
}

define i32 @qopt.cpp.uncaught(ptr %s) alwaysinline {
  %own = call i32 @qopt.cpp.count(ptr %s, i32 0)
  %outside = call i32 @qopt.native.uncaught()
  %all = add i32 %own, %outside
  ret i32 %all
}

; `std::current_exception`. From here on the C++ library counts the object's owners.
define void @qopt.cpp.current(ptr %s, ptr %holder) alwaysinline {
  %caught = getelementptr %state, ptr %s, i32 0, i32 2
  %r = load ptr, ptr %caught
  %none = icmp eq ptr %r, null
  br i1 %none, label %outside, label %own
outside:
  call void @qopt.native.current(ptr %holder)
  ret void
own:
  %object = load ptr, ptr %r
  %type.field = getelementptr %record, ptr %r, i32 0, i32 1
  %type = load ptr, ptr %type.field
  %destructor.field = getelementptr %record, ptr %r, i32 0, i32 2
  %destructor = load ptr, ptr %destructor.field
  %held.field = getelementptr %record, ptr %r, i32 0, i32 7
  %held = load i32, ptr %held.field
  call void @qopt.native.share(ptr %object, ptr %type, ptr %destructor, i32 %held)
  store i32 1, ptr %held.field
  store ptr %object, ptr %holder
  ret void
}

; `std::rethrow_exception`
define void @qopt.cpp.throw_held(ptr %s, ptr %holder) alwaysinline {
  %object = load ptr, ptr %holder
  call void @qopt.native.share(ptr %object, ptr null, ptr null, i32 1)
  call void @qopt.cpp.adopt(ptr %s, ptr %object)
  ret void
}

define void @qopt.cpp.throw(ptr %s, ptr %object, ptr %type, ptr %destructor) alwaysinline {
  call void @qopt.cpp.start(ptr %s, ptr %object, ptr %type, ptr %destructor, i32 0)
  ret void
}

define void @qopt.cpp.adopt(ptr %s, ptr %object) alwaysinline {
  %type = call ptr @qopt.native.type_of(ptr %object)
  call void @qopt.cpp.start(ptr %s, ptr %object, ptr %type, ptr null, i32 1)
  ret void
}

define void @qopt.cpp.poll(ptr %s) alwaysinline {
  %object = call ptr @qopt.native.take_object()
  %none = icmp eq ptr %object, null
  br i1 %none, label %done, label %thrown
thrown:
  call void @qopt.cpp.adopt(ptr %s, ptr %object)
  br label %done
done:
  ret void
}

define void @qopt.cpp.rethrow(ptr %s) alwaysinline {
  %caught = getelementptr %state, ptr %s, i32 0, i32 2
  %r = load ptr, ptr %caught
  %none = icmp eq ptr %r, null
  br i1 %none, label %outside, label %own
outside:
  %object = call ptr @qopt.native.hold_current()
  call void @qopt.cpp.adopt(ptr %s, ptr %object)
  ret void
own:
  %flying.field = getelementptr %record, ptr %r, i32 0, i32 6
  store i32 1, ptr %flying.field
  call i32 @qopt.cpp.count(ptr %s, i32 1)
  call void @qopt.unwind.resume(ptr %s, ptr %r)
  ret void
}

; Gives `selector` if no earlier clause matched and a handler for `wanted` does.
define i32 @qopt.cpp.select(ptr %r, ptr %wanted, i1 %is_pointer, i32 %selector, i32 %earlier) alwaysinline {
  %is_open = icmp eq i32 %earlier, 0
  br i1 %is_open, label %compare, label %missed
compare:
  %object = load ptr, ptr %r
  %type.field = getelementptr %record, ptr %r, i32 0, i32 1
  %type = load ptr, ptr %type.field
  %same = icmp eq ptr %type, %wanted
  br i1 %same, label %matched, label %ask
ask:
  %answer = call i64 @qopt.native.match(ptr %wanted, ptr %type, ptr %object)
  %fits = icmp ne i64 %answer, -1
  br i1 %fits, label %matched, label %missed
matched:
  %offset = phi i64 [ 0, %compare ], [ %answer, %ask ]
  br i1 %is_pointer, label %follow, label %adjust
follow:
  %pointee = load ptr, ptr %object
  br label %adjust
adjust:
  %base = phi ptr [ %object, %matched ], [ %pointee, %follow ]
  %seen = getelementptr i8, ptr %base, i64 %offset
  %seen.field = getelementptr %record, ptr %r, i32 0, i32 3
  store ptr %seen, ptr %seen.field
  ret i32 %selector
missed:
  ret i32 %earlier
}

define ptr @qopt.cpp.caught_object(ptr %r) alwaysinline {
  %seen.field = getelementptr %record, ptr %r, i32 0, i32 3
  %seen = load ptr, ptr %seen.field
  ret ptr %seen
}

define ptr @qopt.cpp.begin_catch(ptr %s, ptr %r) alwaysinline {
  %flying.field = getelementptr %record, ptr %r, i32 0, i32 6
  store i32 0, ptr %flying.field
  call i32 @qopt.cpp.count(ptr %s, i32 -1)
  %handlers.field = getelementptr %record, ptr %r, i32 0, i32 5
  %handlers = load i32, ptr %handlers.field
  %more = add i32 %handlers, 1
  store i32 %more, ptr %handlers.field
  %is_first = icmp eq i32 %handlers, 0
  br i1 %is_first, label %push, label %done
push:
  %caught = getelementptr %state, ptr %s, i32 0, i32 2
  %outer = load ptr, ptr %caught
  %next.field = getelementptr %record, ptr %r, i32 0, i32 4
  store ptr %outer, ptr %next.field
  store ptr %r, ptr %caught
  br label %done
done:
  %seen = call ptr @qopt.cpp.caught_object(ptr %r)
  ret ptr %seen
}

define void @qopt.cpp.end_catch(ptr %s) alwaysinline {
  %caught = getelementptr %state, ptr %s, i32 0, i32 2
  %r = load ptr, ptr %caught
  %handlers.field = getelementptr %record, ptr %r, i32 0, i32 5
  %handlers = load i32, ptr %handlers.field
  %fewer = sub i32 %handlers, 1
  store i32 %fewer, ptr %handlers.field
  %is_last = icmp eq i32 %fewer, 0
  br i1 %is_last, label %pop, label %done
pop:
  %next.field = getelementptr %record, ptr %r, i32 0, i32 4
  %outer = load ptr, ptr %next.field
  store ptr %outer, ptr %caught
  %flying.field = getelementptr %record, ptr %r, i32 0, i32 6
  %flying = load i32, ptr %flying.field
  %is_over = icmp eq i32 %flying, 0
  br i1 %is_over, label %dispose, label %done
dispose:
  %object = load ptr, ptr %r
  %destructor.field = getelementptr %record, ptr %r, i32 0, i32 2
  %destructor = load ptr, ptr %destructor.field
  %held.field = getelementptr %record, ptr %r, i32 0, i32 7
  %held = load i32, ptr %held.field
  call void @free(ptr %r)
  %is_own = icmp eq i32 %held, 0
  br i1 %is_own, label %destroy, label %release
destroy:
  call void @qopt.cpp.destroy(ptr %destructor, ptr %object)
  call void @__cxa_free_exception(ptr %object)
  br label %done
release:
  call void @qopt.native.release(ptr %object)
  br label %done
done:
  ret void
}

define void @qopt.cpp.escape(ptr %s) alwaysinline {
  %r = call ptr @qopt.unwind.land(ptr %s)
  %object = load ptr, ptr %r
  %type.field = getelementptr %record, ptr %r, i32 0, i32 1
  %type = load ptr, ptr %type.field
  %destructor.field = getelementptr %record, ptr %r, i32 0, i32 2
  %destructor = load ptr, ptr %destructor.field
  %held.field = getelementptr %record, ptr %r, i32 0, i32 7
  %held = load i32, ptr %held.field
  call void @free(ptr %r)
  call void @qopt.native.throw(ptr %object, ptr %type, ptr %destructor, i32 %held)
  unreachable
}

define void @qopt.cpp.terminate() alwaysinline {
  call void @_ZSt9terminatev()
  unreachable
}

declare void @qopt.cpp.destroy(ptr, ptr)
declare void @_ZSt9terminatev() noreturn nounwind
declare void @__cxa_free_exception(ptr) nounwind
declare noalias ptr @malloc(i64) nounwind
declare void @free(ptr) nounwind

declare void @qopt.native.save_mask(ptr) nounwind memory(argmem: write, inaccessiblemem: readwrite) "enzyme_inactive"
declare void @qopt.native.restore_mask(ptr) nounwind memory(argmem: read, inaccessiblemem: readwrite) "enzyme_inactive"
declare void @qopt.native.jump(ptr, i32) noreturn "enzyme_inactive"
declare void @qopt.native.raise(ptr) noreturn "enzyme_inactive"
declare void @qopt.native.throw(ptr, ptr, ptr, i32) noreturn "enzyme_inactive"
declare ptr @qopt.native.take() nounwind "enzyme_inactive"
declare ptr @qopt.native.take_object() nounwind "enzyme_inactive"
declare ptr @qopt.native.hold_current() nounwind "enzyme_inactive"
declare void @qopt.native.release(ptr) nounwind "enzyme_inactive"
declare ptr @qopt.native.type_of(ptr) nounwind willreturn memory(read) "enzyme_inactive"
declare i64 @qopt.native.match(ptr, ptr, ptr) nounwind willreturn memory(read) "enzyme_inactive"
declare void @qopt.native.share(ptr, ptr, ptr, i32) nounwind "enzyme_inactive"
declare void @qopt.native.current(ptr) nounwind "enzyme_inactive"
declare i32 @qopt.native.uncaught() nounwind "enzyme_inactive"
