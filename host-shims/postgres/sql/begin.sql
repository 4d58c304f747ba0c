\echo Use "ALTER EXTENSION tidegate UPDATE" to load this file. \quit

-- CREATE EXTENSION runs this after tidegate--1.0.sql, which is released and never changes.
-- Functions are replaced in place, so that their grants and the views that use them stay.
