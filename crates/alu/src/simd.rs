//! Chooses an instruction set at run time for loops that the compiler vectorises.

use std::sync::LazyLock;

/// Set to `avx2` or `portable`, this keeps warpcheck below what the processor offers.
pub const LEVEL_VARIABLE: &str = "WARPCHECK_SIMD";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Level {
    Portable,
    Avx2,
    Avx512,
}

/// The widest instruction set that is both present and allowed.
#[inline(always)]
pub fn level() -> Level {
    static LEVEL: LazyLock<Level> = LazyLock::new(|| {
        let allowed = match std::env::var(LEVEL_VARIABLE).as_deref() {
            Ok("portable") => Level::Portable,
            Ok("avx2") => Level::Avx2,
            _ => Level::Avx512,
        };
        detect().min(allowed)
    });
    *LEVEL
}

fn detect() -> Level {
    #[cfg(target_arch = "x86_64")]
    {
        macro_rules! has {
            ($($feature:tt),*) => { $(is_x86_feature_detected!($feature))&&* };
        }
        if has!("avx2", "fma", "f16c", "bmi1", "bmi2", "lzcnt", "popcnt") {
            let is_wider = has!("avx512f", "avx512bw", "avx512dq", "avx512vl");
            return if is_wider { Level::Avx512 } else { Level::Avx2 };
        }
    }
    Level::Portable
}

/// Defines a function whose body is compiled once for each [`Level`]; a call runs the best one.
///
/// Generic parameters go in square brackets, as `[L: Lane]`. What the body calls must be `#[inline(always)]` to gain.
#[macro_export]
macro_rules! vectorised {
    ($(#[$meta:meta])* $vis:vis fn $name:ident $([$($generic:ident: $bound:path),*])?
        ($($argument:ident: $type:ty),* $(,)?) $(-> $result:ty)? $body:block) => {
        $(#[$meta])*
        #[inline(always)]
        $vis fn $name $(<$($generic: $bound),*>)? ($($argument: $type),*) $(-> $result)? {
            #[inline(never)]
            fn portable $(<$($generic: $bound),*>)? ($($argument: $type),*) $(-> $result)? $body
            #[cfg(target_arch = "x86_64")]
            {
                #[target_feature(enable = "avx2,fma,f16c,bmi1,bmi2,lzcnt,popcnt")]
                fn avx2 $(<$($generic: $bound),*>)? ($($argument: $type),*) $(-> $result)? $body
                #[target_feature(enable = "avx2,fma,f16c,bmi1,bmi2,lzcnt,popcnt,avx512f,avx512bw,avx512dq,avx512vl")]
                fn avx512 $(<$($generic: $bound),*>)? ($($argument: $type),*) $(-> $result)? $body
                match $crate::simd::level() {
                    // SAFETY: `level` found these features on this processor.
                    $crate::simd::Level::Avx2 => return unsafe { avx2 $(::<$($generic),*>)? ($($argument),*) },
                    // SAFETY: as above.
                    $crate::simd::Level::Avx512 => return unsafe { avx512 $(::<$($generic),*>)? ($($argument),*) },
                    $crate::simd::Level::Portable => {}
                }
            }
            portable $(::<$($generic),*>)? ($($argument),*)
        }
    };
}
