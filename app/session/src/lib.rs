//! One processing run: settings, inputs, the scheduler and the results folder.
