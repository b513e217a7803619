"""Our calls beside other libraries'. Each gets its input in its own layout, prepared beforehand."""
