//! Checks a project, and says how to mend what is wrong.
