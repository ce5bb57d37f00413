"""The generator: headers -> front end -> IR -> passes + spec -> API model -> templates -> files.

Its public interface is the `cubindgen` command; the modules here are private.
"""
