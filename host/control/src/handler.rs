//! Ties a request type to the service that carries it out.

use loopx_api::Request;
use loopx_kernel::Result;

/// A request that one service carries out. `handles!` implements it.
pub trait Handled: Request {
    /// That service.
    type Service<'a>;

    /// Carries the request out.
    fn handle(self, service: &Self::Service<'_>) -> Result<Self::Reply>;
}

/// `handles!(Goals: AddGoal => add)` says that `Goals::add` carries out `AddGoal`.
macro_rules! handles {
    ($service:ident: $($request:ident => $method:ident),* $(,)?) => {$(
        impl $crate::handler::Handled for $request {
            type Service<'a> = $service<'a>;

            fn handle(self, service: &$service<'_>) -> loopx_kernel::Result<Self::Reply> {
                service.$method(self)
            }
        }
    )*};
}
