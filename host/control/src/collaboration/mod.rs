//! Requests from an agent to a conversation or to another agent.
