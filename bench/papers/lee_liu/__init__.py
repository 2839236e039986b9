"""Lee and Liu's (2003) experiment on 20 Newsgroups."""
