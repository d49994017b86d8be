//! The dashboard: pages drawn anew for each request, and the owner's decisions on what they show.

mod actions;
mod card;
mod guard;
mod layout;
mod page_context;
mod pages;
mod parts;
mod routes;
mod server;

pub use server::Server;
