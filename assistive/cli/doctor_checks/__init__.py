"""The diagnostics of `assistive doctor`. Each failed check states a fix."""
