"""One reader for each family of scene files. A reader turns a path into a `SceneFile`."""
