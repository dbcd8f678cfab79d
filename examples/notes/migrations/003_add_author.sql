-- Broken on purpose: the notes that exist have no author.
ALTER TABLE notes ADD COLUMN author text NOT NULL;
