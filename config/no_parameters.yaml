# The launch files' default parameter file. It sets nothing, so that a parent's SetParameter takes effect.
/**:
  ros__parameters: {}
