; The checks that are inlined into core code. A call to one of these needs no new blocks in the
; function that is being rewritten.

@tw_budget = external hidden global i64
@tw_work = external hidden global ptr
@tw_site = external hidden global i32
@tw_here = external hidden global ptr
@tw_objects = external hidden global ptr
@tw_stack_limit = external hidden global ptr

declare hidden preserve_allcc void @tw_examine(ptr, ptr, ptr, i32) cold
declare hidden preserve_allcc void @tw_yield() cold
declare hidden void @tw_division_by_zero() cold noreturn
declare hidden void @tw_runaway_stack() cold noreturn
declare hidden void @tw_unreachable() cold noreturn
declare hidden void @tw_check(ptr, ptr, i64, i32)
declare hidden void @tw_check_callee(ptr)
declare hidden void @tw_frame(i64)
declare hidden void @tw_call_begins(i32)
declare hidden void @tw_call_ends()
declare hidden ptr @tw_bounds(ptr)
declare hidden ptr @tw_pointer(i64)

; Do the bytes from %first to %last after %base lie within %bounds, and is %base aligned?
; The comparisons are signed, so that an access around address 0 cannot wrap past both.
define internal void @tw.check(ptr %bounds, ptr %base, i64 %first, i64 %last, i64 %mask, i64 %phase, ptr %list, i32 %count) alwaysinline {
entry:
  %low = load ptr, ptr %bounds
  %from = getelementptr i8, ptr %base, i64 %first
  %below = icmp slt ptr %from, %low
  br i1 %below, label %examine, label %upper, !prof !1000000000
upper:
  %field = getelementptr i8, ptr %bounds, i64 8
  %high = load ptr, ptr %field
  %to = getelementptr i8, ptr %base, i64 %last
  %above = icmp sge ptr %to, %high
  br i1 %above, label %examine, label %alignment, !prof !1000000000
alignment:
  %address = ptrtoint ptr %base to i64
  %bits = and i64 %address, %mask
  %odd = icmp ne i64 %bits, %phase
  br i1 %odd, label %examine, label %done, !prof !1000000000
examine:
  call preserve_allcc void @tw_examine(ptr %bounds, ptr %base, ptr %list, i32 %count)
  br label %done
done:
  ret void
}

; The lowest %base that would pass that check now, and how many pass, in steps of the alignment.
define internal { i64, i64 } @tw.window(ptr %bounds, i64 %first, i64 %last, i64 %mask, i64 %phase) alwaysinline {
entry:
  %low = load i64, ptr %bounds
  %field = getelementptr i8, ptr %bounds, i64 8
  %high = load i64, ptr %field
  %least = sub i64 %low, %first
  %short = sub i64 %phase, %least
  %gap = and i64 %short, %mask
  %start = add i64 %least, %gap
  %end = sub i64 %high, %last
  %signed = sub i64 %end, %start
  %bytes = call i64 @llvm.smax.i64(i64 %signed, i64 0)
  %shift = call i64 @llvm.ctpop.i64(i64 %mask)
  %padded = add i64 %bytes, %mask
  %steps = lshr i64 %padded, %shift
  %half = insertvalue { i64, i64 } poison, i64 %start, 0
  %window = insertvalue { i64, i64 } %half, i64 %steps, 1
  ret { i64, i64 } %window
}

; The rotation makes a misaligned distance huge, so one comparison does for all three.
define internal void @tw.check.window({ i64, i64 } %window, ptr %bounds, ptr %base, i64 %first, i64 %last, i64 %mask, i64 %phase, ptr %list, i32 %count) alwaysinline {
entry:
  %start = extractvalue { i64, i64 } %window, 0
  %steps = extractvalue { i64, i64 } %window, 1
  %address = ptrtoint ptr %base to i64
  %distance = sub i64 %address, %start
  %shift = call i64 @llvm.ctpop.i64(i64 %mask)
  %step = call i64 @llvm.fshr.i64(i64 %distance, i64 %distance, i64 %shift)
  %outside = icmp uge i64 %step, %steps
  br i1 %outside, label %check, label %done, !prof !1000000000
check:
  call void @tw.check(ptr %bounds, ptr %base, i64 %first, i64 %last, i64 %mask, i64 %phase, ptr %list, i32 %count)
  br label %done
done:
  ret void
}

; Each function keeps the budget in a local, and hands it over around calls.
define internal void @tw.spend(ptr %left, i64 %cycles) alwaysinline {
entry:
  %old = load i64, ptr %left
  %new = sub i64 %old, %cycles
  store i64 %new, ptr %left
  ret void
}

; Adds a block's work to the core's meter.
define internal void @tw.count(<4 x i64> %work) alwaysinline {
entry:
  %meter = load ptr, ptr @tw_work
  %old = load <4 x i64>, ptr %meter, align 8
  %new = add <4 x i64> %old, %work
  store <4 x i64> %new, ptr %meter, align 8
  ret void
}

define internal void @tw.move(ptr %to, ptr %from) alwaysinline {
entry:
  %value = load i64, ptr %from
  store i64 %value, ptr %to
  ret void
}

define internal void @tw.poll(ptr %left, ptr %place, i32 %site) alwaysinline {
entry:
  %budget = load i64, ptr %left
  %spent = icmp slt i64 %budget, 0
  br i1 %spent, label %yield, label %done, !prof !1000000000
yield:
  call void @tw.at(ptr %place, i32 %site)
  store i64 %budget, ptr @tw_budget
  call preserve_allcc void @tw_yield()
  call void @tw.move(ptr %left, ptr @tw_budget)
  br label %done
done:
  ret void
}

; Kernels pass a place and site -1. Bodies pass no place.
define internal void @tw.at(ptr %place, i32 %site) alwaysinline {
entry:
  store ptr %place, ptr @tw_here
  %known = icmp sge i32 %site, 0
  br i1 %known, label %body, label %done
body:
  store i32 %site, ptr @tw_site
  br label %done
done:
  ret void
}

define internal void @tw.divisor(i1 %zero, ptr %place, i32 %site) alwaysinline {
entry:
  br i1 %zero, label %stop, label %done
stop:
  call void @tw.at(ptr %place, i32 %site)
  call void @tw_division_by_zero()
  unreachable
done:
  ret void
}

define internal void @tw.room(i64 %bytes) alwaysinline {
entry:
  %top = call ptr @llvm.stacksave.p0()
  %limit = load ptr, ptr @tw_stack_limit
  %a = ptrtoint ptr %top to i64
  %b = ptrtoint ptr %limit to i64
  %room = sub i64 %a, %b
  %over = icmp slt i64 %room, 0
  %large = icmp ugt i64 %bytes, 131072
  %full = or i1 %over, %large
  br i1 %full, label %stop, label %done
stop:
  call void @tw_runaway_stack()
  unreachable
done:
  ret void
}

; Stops a computed goto whose address is none of its function's labels.
define internal void @tw.target(i1 %known) alwaysinline {
entry:
  br i1 %known, label %done, label %stop
stop:
  call void @tw_unreachable()
  unreachable
done:
  ret void
}

; Fills in the bounds of a local or static, and puts them on the chain that tw_bounds searches.
define internal void @tw.describe(ptr %bounds, ptr %low, ptr %high, ptr %name) alwaysinline {
entry:
  store ptr %low, ptr %bounds
  %high.field = getelementptr ptr, ptr %bounds, i64 1
  store ptr %high, ptr %high.field
  %buffer.field = getelementptr ptr, ptr %bounds, i64 2
  store ptr null, ptr %buffer.field
  %name.field = getelementptr ptr, ptr %bounds, i64 4
  store ptr %name, ptr %name.field
  ret void
}

define internal void @tw.chain(ptr %bounds) alwaysinline {
entry:
  %next.field = getelementptr ptr, ptr %bounds, i64 3
  call void @tw.move(ptr %next.field, ptr @tw_objects)
  store ptr %bounds, ptr @tw_objects
  ret void
}

; Narrows a float to bfloat16 as the core does: by its rounding register, whose modes are
; floor 0, ceil 1, toward zero 2, away 3, and from 8 on nearest with the same four ways of
; breaking a tie, then even 12 and odd 13.
define internal i16 @tw.narrow(float %value) alwaysinline {
entry:
  %bits = bitcast float %value to i32
  %mode = load i32, ptr @tw_rounding
  %negative = lshr i32 %bits, 31
  %upper = lshr i32 %bits, 16
  %odd = and i32 %upper, 1
  %way = and i32 %mode, 6
  %by.sign = icmp eq i32 %way, 0
  %by.parity = icmp eq i32 %way, 4
  %other = select i1 %by.parity, i32 %odd, i32 0
  %lean = select i1 %by.sign, i32 %negative, i32 %other
  %flip = and i32 %mode, 1
  %up = xor i32 %lean, %flip
  %nearest = icmp uge i32 %mode, 8
  %half = add i32 %up, 32767
  %whole = mul i32 %up, 65535
  %bias = select i1 %nearest, i32 %half, i32 %whole
  %sum = add i32 %bits, %bias
  %nan = fcmp uno float %value, 0.0
  %quiet = or i32 %bits, 4194304
  %chosen = select i1 %nan, i32 %quiet, i32 %sum
  %shifted = lshr i32 %chosen, 16
  %result = trunc i32 %shifted to i16
  ret i16 %result
}

; Its number lies beyond those of any kernel's debug information.
!1000000000 = !{!"branch_weights", i32 1, i32 100000}
