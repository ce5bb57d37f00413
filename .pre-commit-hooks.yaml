- id: cubindgen-check
  name: cubindgen check
  description: Fails if generated bindings differ from what their headers and specs give.
  entry: cubindgen check
  language: python
  pass_filenames: false
  always_run: true
