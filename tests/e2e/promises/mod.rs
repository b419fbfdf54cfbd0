//! What holds on every back end: nothing is lost, nothing leaks, and what a release wrote keeps working.

/// Makes three tests of each function, which takes the back end's name.
macro_rules! on_each_back_end {
    ($($test:ident),*) => {$(
        mod $test {
            on_each_back_end!($test: kubernetes "kubernetes", incus "incus", libvirt "libvirt");
        }
    )*};
    ($test:ident: $($name:ident $server:literal),*) => {$(
        #[test]
        fn $name() {
            needs!($server);
            super::$test($server);
        }
    )*};
}

mod kills;
mod limits;
mod released;
mod secrets;
