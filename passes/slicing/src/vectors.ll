; Fill `count` elements of a vector's new buffer and return their end. `vectors.rs` puts in the words in capitals.

define ptr @qopt.vector.zero.CODE(ptr %first, i64 %count, ptr %allocator) alwaysinline nounwind {
  %bytes = mul nuw nsw i64 %count, SIZE
  call void @llvm.memset.p0.i64(ptr %first, i8 0, i64 %bytes, i1 false)
  %end = getelementptr inbounds TYPE, ptr %first, i64 %count
  ret ptr %end
}

define ptr @qopt.vector.fill.CODE(ptr %first, i64 %count, ptr %source, ptr %allocator) alwaysinline nounwind {
entry:
  %value = load TYPE, ptr %source
  br label %test
test:
  %index = phi i64 [0, %entry], [%next, %write]
  %place = getelementptr inbounds TYPE, ptr %first, i64 %index
  %is_left = icmp slt i64 %index, %count
  br i1 %is_left, label %write, label %done
write:
  store TYPE %value, ptr %place
  %next = add nuw nsw i64 %index, 1
  br label %test
done:
  %end = getelementptr inbounds TYPE, ptr %first, i64 %count
  ret ptr %end
}
