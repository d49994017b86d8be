pub struct Blocker;
pub struct Board;
pub struct Column;
